#include "lib/explain/baseline.h"

#include <math.h>

#include "lib/base/clock.h"
#include "lib/base/hash_map.h"
#include "lib/base/scope.h"
#include "lib/explain/noise.h"
#include "lib/profile/quality.h"
#include "lib/profile/quality_parts.h"

enum {
    SHORTEST_SECONDS = 60,
    LONGEST_SECONDS = 300,
    RARE_WINDOWS = 10, /* One in this many. */
};

/* Running sums over the complete windows, so that any run of them is one subtraction. */
struct load {
    struct span *windows;
    bool *follows_shortfall;
    size_t count;
    double *samples, *seconds; /* Of the windows before each position. */
};

DEFINE_HASH_MAP(window_samples, double)

static enum shortfall shortfall_of(const struct profile *totals, struct span window)
{
    struct quality_part part = quality_in_range(totals, window);
    return quality_shortfall(totals, &part);
}

/* Where some time always goes unseen, as it does without privilege, the windows are still alike. */
static enum shortfall tolerated_shortfall(const struct profile *totals, struct span period)
{
    size_t counts[SHORTFALL_LOST + 1] = {0};
    vector_for_each (window, &totals->spans)
        if (window->end <= period.start || totals->spans.items[0].end > period.start)
            counts[shortfall_of(totals, *window)]++;
    return counts[SHORTFALL_NONE] * RARE_WINDOWS < counts[SHORTFALL_UNSEEN] ? SHORTFALL_UNSEEN
                                                                            : SHORTFALL_NONE;
}

static void load_init(struct load *load, const struct profile *totals, enum shortfall tolerated)
{
    SCOPED(window_samples_deinit) struct window_samples by_start = {0};
    for (size_t row = 0; row < totals->rows.count; row++)
        *window_samples_put(&by_start, (uint64_t)totals->rows.items[row].time) +=
            profile_row_values(totals, row)[totals->default_value];
    size_t count = totals->spans.count;
    *load = (struct load){.windows = memory_allocate(count + 1, sizeof(struct span)),
                          .follows_shortfall = memory_allocate(count + 1, sizeof(bool)),
                          .samples = memory_allocate(count + 1, sizeof(double)),
                          .seconds = memory_allocate(count + 1, sizeof(double))};
    vector_for_each (span, &totals->spans) {
        if (shortfall_of(totals, *span) > tolerated) {
            load->follows_shortfall[load->count] = true;
            continue;
        }
        size_t i = load->count++;
        struct span window = load->windows[i] = *span;
        load->samples[i + 1] = load->samples[i] + *window_samples_put(&by_start, (uint64_t)window.start);
        load->seconds[i + 1] = load->seconds[i] + (double)(window.end - window.start) / SECOND;
    }
}

static void load_deinit(struct load *load)
{
    free(load->windows);
    free(load->follows_shortfall);
    free(load->samples);
    free(load->seconds);
}

static double seconds_in(const struct load *load, size_t first, size_t end)
{
    return load->seconds[end] - load->seconds[first];
}

static double rate_in(const struct load *load, size_t first, size_t end)
{
    return (load->samples[end] - load->samples[first]) / fmax(seconds_in(load, first, end), 1e-9);
}

/* With no step in the load, the halves are the best guess. */
static size_t find_step(const struct load *load)
{
    size_t best = load->count / 2;
    double best_distance = NOISE_LIMIT;
    for (size_t split = 1; split < load->count; split++) {
        double distance = noise_distance(load->samples[split], load->seconds[split],
                                         load->samples[load->count] - load->samples[split],
                                         seconds_in(load, split, load->count));
        bool rises = rate_in(load, split, load->count) > rate_in(load, 0, split);
        if (distance * (rises ? 1 : 0.5) > best_distance) {
            best_distance = distance * (rises ? 1 : 0.5);
            best = split;
        }
    }
    return best;
}

static size_t stretch_start(const struct load *load, size_t end, double seconds)
{
    size_t first = end - 1;
    while (first > 0 && seconds_in(load, first, end) < seconds - 0.5)
        first--;
    return first;
}

/* Returns the end of the latest stretch that is about as calm as any. */
static size_t find_calm(const struct load *load, size_t period_first, double seconds)
{
    double calmest = INFINITY;
    for (size_t end = 1; end <= period_first; end++)
        if (load->seconds[end] >= seconds - 0.5)
            calmest = fmin(calmest, rate_in(load, stretch_start(load, end, seconds), end));
    double rise = fmax(rate_in(load, period_first, load->count) - calmest, 0);
    double ceiling = calmest * 1.05 + 0.05 * rise + 3 * sqrt(calmest / seconds);
    size_t end = period_first;
    while (end > 1 && rate_in(load, stretch_start(load, end, seconds), end) > ceiling)
        end--;
    /* The trouble's first window or two barely move the mean of a whole stretch. */
    while (end > 1 &&
           rate_in(load, end - 1, end) >
               calmest + fmax(0.4 * rise, 0.1 * calmest + 2 * sqrt(calmest / seconds_in(load, end - 1, end))))
        end--;
    return end;
}

/* The longest run of the windows from @first to before @end that no shortfall parts. */
static struct span unbroken_stretch(const struct load *load, size_t first, size_t end)
{
    size_t best_first = first, best_end = first + 1;
    for (size_t i = first; i < end; i++) {
        first = load->follows_shortfall[i] ? i : first;
        if (seconds_in(load, first, i + 1) >= seconds_in(load, best_first, best_end)) {
            best_first = first;
            best_end = i + 1;
        }
    }
    return (struct span){load->windows[best_first].start, load->windows[best_end - 1].end};
}

bool baseline_choose(const struct profile *totals, bool may_shorten, struct span *period,
                     struct span *baseline)
{
    SCOPED(load_deinit) struct load load;
    load_init(&load, totals, tolerated_shortfall(totals, *period));
    size_t period_first = 0;
    while (period_first < load.count && load.windows[period_first].end <= period->start)
        period_first++;
    double period_seconds = seconds_in(&load, period_first, load.count);
    if (may_shorten && load.count > 1 &&
        load.seconds[period_first] < fmin(period_seconds, SHORTEST_SECONDS) / 4) {
        period_first = find_step(&load);
        period->start = load.follows_shortfall[period_first] ? load.windows[period_first - 1].end
                                                             : load.windows[period_first].start;
        *baseline = unbroken_stretch(&load, 0, period_first);
        return true;
    }
    if (!period_first)
        return false;

    /* In a young history a shorter stretch stands a better chance of ending before the trouble. */
    double seconds =
        fmin(fmin(fmax(period_seconds, SHORTEST_SECONDS), LONGEST_SECONDS), load.seconds[period_first] / 2);
    size_t end = find_calm(&load, period_first, fmax(seconds, 1e-3));
    *baseline = unbroken_stretch(&load, stretch_start(&load, end, seconds), end);
    return true;
}
