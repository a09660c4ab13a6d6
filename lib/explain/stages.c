#include "lib/explain/stages.h"

#include <math.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"

#define PENALTY 12.0 /* For each step, in variances: a step must be about 3.5 standard deviations. */
#define SMALLEST_NOISE 0.02
#define DRIFT_SECONDS 120

enum {
    CELLS_PER_AGE = 120 /* Older windows are joined, so that the search takes the same time for any length. */
};

struct cell {
    struct span span;
    double seconds, amount;
};

typedef VECTOR(struct cell) cell_list;

static double level_of(const struct cell *cells, size_t first, size_t end)
{
    double amount = 0, seconds = 0;
    for (size_t i = first; i < end; i++) {
        amount += cells[i].amount;
        seconds += cells[i].seconds;
    }
    return amount / seconds;
}

static void fill_cells(const struct signal_set *set, const struct signal *signal, cell_list *cells)
{
    SCOPED_FREE double *series = signal_series(set, signal);
    int64_t now = set->windows.items[set->windows.count - 1].span.end;
    for (size_t i = 0; i < set->windows.count; i++) {
        struct cell cell = {set->windows.items[i].span, set->windows.items[i].seconds[signal_source(signal)],
                            series[i]};
        struct cell *last = cells->count ? &cells->items[cells->count - 1] : NULL;
        if (!(cell.seconds > 0))
            continue;
        if (last && cell.span.end - last->span.start <= (now - cell.span.end) / CELLS_PER_AGE)
            *last = (struct cell){
                {last->span.start, cell.span.end}, last->seconds + cell.seconds, last->amount + cell.amount};
        else
            vector_push(cells, cell);
    }
}

/* The square root of a count has the same noise at any level. */
static double height_of(const struct cell *cell)
{
    return sqrt(cell->amount / cell->seconds);
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

/* The variance of a cell's height, from the median of its moves, which steps do not affect. */
static double usual_variance(const cell_list *cells)
{
    SCOPED_VECTOR(double) moves = {0};
    for (size_t i = 1; i < cells->count; i++)
        vector_push(&moves, fabs(height_of(&cells->items[i]) - height_of(&cells->items[i - 1])));
    vector_sort(&moves, compare_numbers);
    return pow(fmax(moves.count >= 8 ? 1.05 * moves.items[moves.count / 2] : 0, SMALLEST_NOISE), 2);
}

/* Optimal partitioning. Returns, for each end, where the last piece of the best partition up to it starts. */
static size_t *partition(const cell_list *cells, double quantum)
{
    struct sums {
        double weight, height, best;
    };
    size_t *starts = memory_allocate(cells->count + 1, sizeof(*starts));
    SCOPED_FREE struct sums *sums = memory_allocate(cells->count + 1, sizeof(*sums));
    double variance = usual_variance(cells);
    for (size_t end = 1; end <= cells->count; end++) {
        const struct cell *cell = &cells->items[end - 1];
        double weight = 1 / fmax(variance, quantum / (4 * cell->seconds));
        sums[end] = (struct sums){sums[end - 1].weight + weight,
                                  sums[end - 1].height + weight * height_of(cell), -INFINITY};
        for (size_t first = 0; first < end; first++) {
            double height = sums[end].height - sums[first].height;
            double fit =
                sums[first].best + height * height / (sums[end].weight - sums[first].weight) - PENALTY;
            if (fit > sums[end].best) {
                sums[end].best = fit;
                starts[end] = first;
            }
        }
    }
    return starts;
}

static struct stage stage_of(const struct cell *cells, size_t first, size_t end)
{
    struct stage stage = {{cells[first].span.start, cells[end - 1].span.end},
                          .level = level_of(cells, first, end)};
    size_t recent = end;
    for (size_t i = end; i-- > first;) {
        recent = stage.seconds < DRIFT_SECONDS ? i : recent;
        stage.seconds += cells[i].seconds;
    }
    stage.last_level = level_of(cells, recent, end);
    return stage;
}

void stages_find(const struct signal_set *set, const struct signal *signal, struct stage_list *stages)
{
    SCOPED(vector_release) cell_list cells = {0};
    fill_cells(set, signal, &cells);
    double highest = 0;
    vector_for_each (cell, &cells)
        highest = fmax(highest, cell->amount / cell->seconds);
    if (!signal_change_matters(signal->kind, 0, highest))
        return;

    SCOPED_FREE size_t *starts = partition(&cells, set->quantum[signal_source(signal)]);
    SCOPED_FREE size_t *ends = memory_allocate(cells.count + 1, sizeof(*ends));
    for (size_t end = cells.count; end; end = starts[end])
        ends[starts[end]] = end;
    size_t open = 0;
    struct stage stage = stage_of(cells.items, 0, ends[0]);
    for (size_t first = ends[0]; first < cells.count; first = ends[first]) {
        double level = level_of(cells.items, first, ends[first]);
        if (ends[first] == first + 1 && first + 1 < cells.count &&
            (level - stage.last_level) * (level_of(cells.items, first + 1, ends[first + 1]) - level) > 0) {
            first++;
            level = level_of(cells.items, first, ends[first]);
        }
        if (signal_change_matters(signal->kind, stage.last_level, level)) {
            vector_push(stages, stage);
            open = first;
        }
        stage = stage_of(cells.items, open, ends[first]);
    }
    vector_push(stages, stage);
}
