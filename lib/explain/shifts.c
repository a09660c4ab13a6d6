#include "lib/explain/shifts.h"

#include <math.h>

#include "lib/base/scope.h"
#include "lib/explain/noise.h"

/* A change must be at least this many CPUs, this share of all work, and this share of itself. */
#define SMALLEST_LEVEL 0.01
#define SMALLEST_SHARE_OF_ALL 0.005
#define SMALLEST_SHARE_OF_ITSELF 0.05

#define STANDS_OUT 0.3  /* The share of its parent's change that makes a part a shift of its own. */
#define OUT_OF_STEP 0.2 /* The share of a change by which a part may stray, and still be in step. */
#define ABSENT 0.02
#define USUAL_SWING 3.0 /* In standard errors of the baseline's windows. */
#define CLEAR_STEP 0.4  /* As a share of the change. */

enum {
    MAX_ROUNDS = 16,
    FEWEST_WINDOWS = 4
};

struct search {
    const struct change_tree *tree;
    double smallest;
    bool *set_aside;        /* These three have an item for each node. */
    double *level[SIDES];   /* Of what is not set aside. */
    double *best;           /* The largest real change, in the wanted direction, in the subtree. */
    VECTOR(stack_id) large; /* The nodes that could matter, in order. */
};

bool level_is_absent(double smaller, double larger)
{
    return smaller <= ABSENT * larger;
}

static stack_id parent_of(const struct search *search, stack_id node)
{
    return profile_caller(&search->tree->tables, node);
}

static double change_of(const struct search *search, stack_id node)
{
    return search->level[AFTER][node] - search->level[BEFORE][node];
}

static double samples_of(const struct search *search, enum side side, stack_id node)
{
    return search->level[side][node] * search->tree->extent[side] / search->tree->quantum[side];
}

static bool is_real(const struct search *search, stack_id node)
{
    const struct change_tree *tree = search->tree;
    double change = fabs(change_of(search, node));
    return change >= search->smallest && change >= SMALLEST_SHARE_OF_ITSELF * search->level[BEFORE][node] &&
           noise_distance(samples_of(search, BEFORE, node), tree->extent[BEFORE] / tree->quantum[BEFORE],
                          samples_of(search, AFTER, node),
                          tree->extent[AFTER] / tree->quantum[AFTER]) >= NOISE_LIMIT;
}

static void measure(struct search *search)
{
    const struct change_tree *tree = search->tree;
    size_t size = change_tree_size(tree);
    for (int side = BEFORE; side < SIDES; side++)
        memset(search->level[side], 0, size * sizeof(double));
    vector_for_each (cell, &tree->cells) {
        int side = tree->windows.items[cell->window].side;
        if (side < SIDES && !search->set_aside[cell->node])
            search->level[side][cell->node] += cell->amount / tree->extent[side];
    }
    for (int side = BEFORE; side < SIDES; side++)
        stack_trie_accumulate(&tree->tables.stacks, search->level[side]);
    if (!search->smallest)
        search->smallest = fmax(SMALLEST_LEVEL, SMALLEST_SHARE_OF_ALL *
                                                    fmax(search->level[BEFORE][0], search->level[AFTER][0]));
    search->large.count = 0;
    for (stack_id node = 0; node < size; node++)
        if (fmax(search->level[BEFORE][node], search->level[AFTER][node]) >= search->smallest)
            vector_push(&search->large, node);
}

static void rank(struct search *search, double direction)
{
    memset(search->best, 0, change_tree_size(search->tree) * sizeof(double));
    for (size_t i = search->large.count; i-- > 0;) {
        stack_id node = search->large.items[i], parent = parent_of(search, node);
        if (is_real(search, node))
            search->best[node] = fmax(search->best[node], direction * change_of(search, node));
        search->best[parent] = fmax(search->best[parent], search->best[node]);
    }
}

/* Whether it is new, gone, or doing more or less of the very same work. */
static bool changed_as_a_whole(const struct search *search, stack_id node)
{
    double before = search->level[BEFORE][node], after = search->level[AFTER][node];
    if (level_is_absent(fmin(before, after), fmax(before, after)))
        return true;
    SCOPED_FREE bool *inside = memory_allocate(change_tree_size(search->tree), sizeof(*inside));
    inside[node] = true;
    vector_for_each (part, &search->large) {
        if (*part <= node || !(inside[*part] = inside[parent_of(search, *part)]))
            continue;
        double stray = fabs(search->level[AFTER][*part] - search->level[BEFORE][*part] * after / before);
        if (stray > OUT_OF_STEP * fabs(after - before) &&
            noise_distance(samples_of(search, BEFORE, *part), samples_of(search, BEFORE, node),
                           samples_of(search, AFTER, *part),
                           samples_of(search, AFTER, node)) >= NOISE_LIMIT - 1)
            return false;
    }
    return true;
}

static stack_id descend(const struct search *search, double direction)
{
    for (stack_id node = STACK_EMPTY;;) {
        stack_id child = STACK_EMPTY;
        vector_for_each (other, &search->large)
            if (*other && parent_of(search, *other) == node &&
                search->best[*other] > (child ? search->best[child] : 0))
                child = *other;
        if (!child)
            return node;
        /* Processes are shifts of their own, even when several change together. */
        double change = direction * change_of(search, node);
        if (search->tree->depths[node] >= OWNER_DEPTH && change > 0 && is_real(search, node) &&
            (search->best[child] < STANDS_OUT * change || changed_as_a_whole(search, node)))
            return node;
        node = child;
    }
}

static struct shift set_aside(struct search *search, stack_id node)
{
    const struct change_tree *tree = search->tree;
    struct shift shift = {.node = node, .level = {search->level[BEFORE][node], search->level[AFTER][node]}};
    SCOPED_FREE bool *inside = memory_allocate(change_tree_size(tree), sizeof(*inside));
    inside[node] = true;
    for (stack_id part = node + 1; part < change_tree_size(tree); part++)
        inside[part] = inside[parent_of(search, part)];
    vector_for_each (cell, &tree->cells)
        if (inside[cell->node] && !search->set_aside[cell->node])
            vector_push(&shift.cells, *cell);
    for (stack_id part = node; part < change_tree_size(tree); part++)
        search->set_aside[part] |= inside[part];
    return shift;
}

double *shift_series(const struct change_tree *tree, const struct shift *shift)
{
    double *series = memory_allocate(tree->windows.count, sizeof(*series));
    vector_for_each (cell, &shift->cells)
        series[cell->window] += cell->amount;
    return series;
}

/* A shift that began within the baseline makes it swing too, but only once and for good. */
static bool is_step(const struct change_tree *tree, const double *series, double change)
{
    size_t count = tree->windows.count;
    SCOPED_FREE double *rates = memory_allocate(count, sizeof(*rates));
    SCOPED_FREE double *lowest_from = memory_allocate(count + 1, sizeof(*lowest_from));
    lowest_from[count] = INFINITY;
    for (size_t i = count; i-- > 0;) {
        rates[i] = series[i] / fmax(change_window_seconds(&tree->windows.items[i]), 1e-9) / change;
        lowest_from[i] =
            tree->windows.items[i].side == SIDES ? lowest_from[i + 1] : fmin(lowest_from[i + 1], rates[i]);
    }
    double highest = rates[0];
    for (size_t i = 1; i + 1 < count && tree->windows.items[i + 1].side == BEFORE; i++) {
        highest = fmax(highest, rates[i]);
        if (lowest_from[i + 1] - highest > CLEAR_STEP)
            return true;
    }
    return false;
}

/* Work that comes in bursts swings much further than sampling alone would make it. */
static bool is_usual_swing(const struct change_tree *tree, const struct shift *shift)
{
    SCOPED_FREE double *series = shift_series(tree, shift);
    double spread = 0, peak = 0;
    size_t count = 0;
    for (size_t i = 0; i < tree->windows.count && tree->timed; i++) {
        double seconds = change_window_seconds(&tree->windows.items[i]);
        if (tree->windows.items[i].side != BEFORE || seconds <= 0)
            continue;
        spread += seconds * pow(series[i] / seconds - shift->level[BEFORE], 2);
        peak = fmax(peak, series[i] / seconds);
        count++;
    }
    if (count < FEWEST_WINDOWS)
        return false;
    double variance = spread / (double)(count - 1) * (1 / tree->extent[BEFORE] + 1 / tree->extent[AFTER]);
    return shift->level[AFTER] < 1.5 * peak &&
           fabs(shift->level[AFTER] - shift->level[BEFORE]) < USUAL_SWING * sqrt(variance) &&
           !is_step(tree, series, shift->level[AFTER] - shift->level[BEFORE]);
}

void shifts_find(const struct change_tree *tree, struct shift_list *shifts)
{
    size_t size = change_tree_size(tree);
    SCOPED_FREE bool *aside = memory_allocate(size, sizeof(*aside));
    SCOPED_FREE double *numbers = memory_allocate(3 * size, sizeof(*numbers));
    struct search search = {tree, 0, aside, {numbers, numbers + size}, numbers + 2 * size, {0}};
    for (int direction = 1; direction >= -1; direction -= 2)
        for (int round = 0; round < MAX_ROUNDS; round++) {
            measure(&search);
            rank(&search, direction);
            if (!(search.best[STACK_EMPTY] > 0))
                break;
            struct shift shift = set_aside(&search, descend(&search, direction));
            if (is_usual_swing(tree, &shift))
                vector_deinit(&shift.cells);
            else
                vector_push(shifts, shift);
        }
    vector_deinit(&search.large);
}

void shift_list_deinit(struct shift_list *shifts)
{
    vector_for_each (shift, shifts)
        vector_deinit(&shift->cells);
    vector_deinit(shifts);
}
