#include "lib/explain/suspects.h"

#include "lib/explain/noise.h"

#define NOISE_LIMIT_OF_TOTALS 3.5

void lineup_init(struct lineup *lineup, const struct contrast *contrast, struct report *report)
{
    const struct signal_set *set = contrast->set;
    *lineup = (struct lineup){
        contrast, report, memory_allocate(set->signals.count + 1, sizeof(*lineup->levels)), {0}};
    for (int side = BEFORE; side < SIDES; side++) {
        double seconds[SOURCES];
        for (enum signal_source source = 0; source < SOURCES; source++)
            seconds[source] = signal_seconds(set, source, contrast->span[side]);
        for (size_t i = 0; i < set->signals.count; i++) {
            double amount = signal_amount(set, &set->signals.items[i], contrast->span[side]);
            lineup->levels[i][side] =
                amount > 0 ? amount / seconds[signal_source(&set->signals.items[i])] : 0;
        }
    }
}

void lineup_deinit(struct lineup *lineup)
{
    free(lineup->levels);
    vector_deinit(&lineup->suspects);
}

bool lineup_has(const struct lineup *lineup, enum signal_source source)
{
    for (int side = BEFORE; side < SIDES; side++) {
        double seconds = signal_seconds(lineup->contrast->set, source, lineup->contrast->span[side]);
        if (!(seconds >
              0.5 * signal_seconds(lineup->contrast->set, SOURCE_TOTALS, lineup->contrast->span[side])))
            return false;
    }
    return true;
}

bool lineup_moved(const struct lineup *lineup, const struct signal *signal, double direction)
{
    const struct contrast *contrast = lineup->contrast;
    const double *level = lineup_level(lineup, signal);
    if (direction * lineup_change(lineup, signal) <= 0 ||
        !signal_change_matters(signal->kind, level[BEFORE], level[AFTER]))
        return false;
    double quantum = contrast->set->quantum[signal_source(signal)];
    double before = signal_seconds(contrast->set, signal_source(signal), contrast->span[BEFORE]);
    double after = signal_seconds(contrast->set, signal_source(signal), contrast->span[AFTER]);
    return !quantum || noise_distance(level[BEFORE] * before / quantum, before,
                                      level[AFTER] * after / quantum, after) >= NOISE_LIMIT_OF_TOTALS;
}

struct span lineup_time(const struct lineup *lineup, const struct signal *signal, double direction)
{
    const struct episode *episode =
        episode_in(lineup->contrast->episodes, signal, lineup->contrast->span[AFTER], direction);
    return episode ? (struct span){episode->span.start, episode->is_over ? episode->span.end : 0}
                   : (struct span){0};
}

struct cause lineup_cause(const struct lineup *lineup, const struct signal *signal, enum cause_kind kind,
                          const char *measure)
{
    const double *level = lineup_level(lineup, signal);
    return (struct cause){.kind = kind,
                          .advice = "",
                          .comm = report_keep(lineup->report, signal->comm),
                          .unit = report_keep(lineup->report, signal->unit),
                          .reason = "",
                          .measure = measure,
                          .level = {level[BEFORE], level[AFTER]},
                          .time = lineup_time(lineup, signal, 1),
                          .path.named = ""};
}
