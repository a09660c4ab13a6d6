/*
 * A suspect is a cause before it is ranked. Each stream of history names its own, and causes.c then settles
 * which of them are only the effects of others. Private to lib/explain.
 */
#pragma once

#include "lib/explain/episodes.h"

/* A baseline and a period, with all that history says around them. */
struct contrast {
    const struct signal_set *set;
    const struct episode_list *episodes;
    struct span span[SIDES];
    bool ignores_small_changes; /* In CPU time. Whoever names a baseline wants those too. */
    bool ignores_usual_changes; /* Periodic jobs, and the ends of lulls. */
    bool is_by_function;        /* The view keeps only some stacks, which the totals know nothing of. */
};

enum suspect_sort {
    SUSPECT_CPU_RISE,
    SUSPECT_CPU_FALL,
    SUSPECT_LOCK,
    SUSPECT_DISK,
    SUSPECT_PAGING,
    SUSPECT_SERVER_WAIT, /* For anything else, in the middle of a request. */
    SUSPECT_OTHER_WAIT,
    SUSPECT_QUOTA,
    SUSPECT_NEIGHBOUR,
    SUSPECT_CROWDING, /* A wait for CPU with no newcomer to blame. */
    SUSPECT_GROWTH,
    SUSPECT_KILL,
    SUSPECT_IO_PRESSURE,
    SUSPECT_MEMORY_PRESSURE,
    SUSPECT_STEAL,
};

struct suspect {
    enum suspect_sort sort;
    double weight; /* About the number of CPUs or threads that it costs. */
    const struct signal *signal;
    struct cause cause;
};

struct lineup {
    const struct contrast *contrast;
    struct report *report;
    double (*levels)[SIDES]; /* For each signal. */
    VECTOR(struct suspect) suspects;
};

void lineup_init(struct lineup *lineup, const struct contrast *contrast, struct report *report);
void lineup_deinit(struct lineup *lineup);

static inline const double *lineup_level(const struct lineup *lineup, const struct signal *signal)
{
    return lineup->levels[signal - lineup->contrast->set->signals.items];
}

static inline double lineup_change(const struct lineup *lineup, const struct signal *signal)
{
    return lineup_level(lineup, signal)[AFTER] - lineup_level(lineup, signal)[BEFORE];
}

static inline const struct signal *lineup_owner(const struct lineup *lineup, const struct signal *signal)
{
    return &lineup->contrast->set->signals.items[signal->owner];
}

/* Whether @source covers most of both the baseline and the period. */
bool lineup_has(const struct lineup *lineup, enum signal_source source);

/* Whether @signal rose, for a @direction of 1, or fell, by enough to matter and by more than sampling noise.
 */
bool lineup_moved(const struct lineup *lineup, const struct signal *signal, double direction);

/* When @signal's change in @direction began and ended, as a cause gives it. */
struct span lineup_time(const struct lineup *lineup, const struct signal *signal, double direction);

/* A cause with the owner, the levels and the time of @signal's rise, and no words yet. */
struct cause lineup_cause(const struct lineup *lineup, const struct signal *signal, enum cause_kind kind,
                          const char *measure);
