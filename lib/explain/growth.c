#include "lib/explain/growth.h"

#include <math.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"

#define MIB 1048576.0
#define SMALLEST_GROWTH (16 * MIB)
#define SMALLEST_SHARE 0.05
#define SMALLEST_SHARE_IN_WARM_UP 0.12
#define WARM_UP (60 * SECOND)
#define SMALLEST_LEAP (256 * MIB) /* Within one window. */
#define EDGE 0.02                 /* The share of a growth that may lie before or after its span. */
#define RECENT (600 * SECOND)

struct reading {
    struct span window;
    double bytes, peak; /* The peak so far. */
};

typedef VECTOR(struct reading) reading_list;

static double gain(const struct reading *readings, size_t from, size_t to)
{
    return readings[to].peak - readings[from].peak;
}

/* Returns the first reading at which growth from the very start has died down, or 0 if it never does. */
static size_t end_of_warm_up(const reading_list *readings)
{
    double fastest = readings->items[0].bytes / 50;
    for (size_t i = 1; i < readings->count; i++) {
        if (gain(readings->items, i - 1, i) < 0.1 * fastest)
            return i;
        fastest = fmax(fastest, gain(readings->items, i - 1, i));
    }
    return 0;
}

static bool is_steady(const struct reading *readings, size_t first, size_t last, bool is_from_start)
{
    double whole = gain(readings, first, last);
    size_t steps = last - first, parts = steps < 6 ? 2 : 3;
    if (steps < 2 || (is_from_start && steps < 3 && whole < SMALLEST_LEAP / 4))
        return !is_from_start && whole >= fmax(SMALLEST_LEAP, readings[first].peak);
    /* A warm-up slows down. */
    if (is_from_start &&
        gain(readings, last - steps / 2, last) < 0.6 * gain(readings, first, first + steps / 2))
        return false;
    for (size_t part = 0; part < parts; part++)
        if (gain(readings, first + steps * part / parts, first + steps * (part + 1) / parts) < 0.04 * whole)
            return false;
    return true;
}

static double deepest_fall(const struct reading *readings, size_t first, size_t end)
{
    double deepest = 0;
    for (size_t i = first; i < end; i++)
        deepest = fmax(deepest, readings[i].peak - readings[i].bytes);
    return deepest;
}

static bool find_after(const reading_list *list, size_t from, struct growth *growth)
{
    const struct reading *readings = list->items;
    size_t first = from, last = list->count - 1;
    double whole = gain(readings, from, last);
    if (whole < fmax(SMALLEST_GROWTH, SMALLEST_SHARE * readings[from].peak))
        return false;
    while (gain(readings, from, first + 1) <= EDGE * whole)
        first++;
    while (gain(readings, last - 1, list->count - 1) <= EDGE * whole)
        last--;
    *growth = (struct growth){{readings[first].window.end, readings[last].window.end},
                              {readings[first].peak, readings[list->count - 1].peak},
                              .is_from_start = first == 0};
    bool follows_warm_up = readings[0].bytes < 0.8 * readings[from].peak &&
                           readings[first].window.end - readings[0].window.end < WARM_UP;
    if (follows_warm_up && whole < SMALLEST_SHARE_IN_WARM_UP * readings[first].peak)
        return false;
    /* Memory that is given back is garbage, unless it was far more than the process otherwise needs. */
    bool doubled = whole >= readings[first].peak;
    return is_steady(readings, first, last, growth->is_from_start) &&
           deepest_fall(readings, 0, doubled ? last : list->count) < whole / 2;
}

bool growth_find(const struct signal_set *set, const struct signal *signal, struct growth *growth)
{
    if (signal->largest < SMALLEST_GROWTH)
        return false;
    SCOPED_FREE double *series = signal_series(set, signal);
    SCOPED(vector_release) reading_list readings = {0};
    double peak = 0;
    for (size_t i = 0; i < set->windows.count; i++)
        if (series[i] > 0)
            vector_push(&readings, (struct reading){set->windows.items[i].span, series[i],
                                                    peak = fmax(peak, series[i])});
    if (readings.count < 2)
        return false;
    int64_t now = set->windows.items[set->windows.count - 1].span.end;
    size_t settled = end_of_warm_up(&readings), recent = settled;
    while (recent + 1 < readings.count && readings.items[recent].window.end < now - RECENT)
        recent++;
    struct growth longer;
    bool found = find_after(&readings, recent, growth);
    bool may_be_older = !found || growth->span.start <= readings.items[recent].window.end + RECENT / 20;
    if (recent > settled && may_be_older && find_after(&readings, settled, &longer)) {
        *growth = longer;
        found = true;
    }
    /* What looked like a warm-up may be a leak from birth that has since stopped. */
    found = found || (settled >= 6 && find_after(&readings, 0, growth));
    if (found) {
        int64_t window = readings.items->window.end - readings.items->window.start;
        growth->is_over = now - growth->span.end > window + (growth->span.end - growth->span.start) / 10;
    }
    return found;
}
