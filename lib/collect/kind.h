/*
 * A kind is what a recording measures, if not time on the CPU. The perf source always runs, since
 * it reports mappings, forks and execs. A kind says what that source samples, if anything, and may
 * run a source of its own beside it. The two are merged by time, and share one collector.
 */
#pragma once

#include "lib/collect/collector.h"
#include "lib/collect/target.h"
#include "lib/source/perf/source.h"

/* Zeroed, these ask for time on the CPU. */
struct kind_options {
    bool off_cpu, wall;
    int64_t min_block;
    const char *event;
    int64_t event_period;
    bool heap;
    uint64_t heap_interval;
    int64_t older_than;
    const char *const *command; /* No option sets this: the words of the command, if it is the target. */
};

/* The KIND options, for a struct kind_options. */
extern const struct option_spec kind_option_specs[];

/* What a kind runs on. It outlives the kind's state. */
struct kind_setting {
    const struct kind_options *options;
    const struct target *target;
    bool is_command;   /* The target's one pid is held back, and will exec once the kind has started. */
    int64_t frequency; /* From -F, or 0. */
    enum unwind_method method;

    /* Set before start(). */
    struct collector *collector;
    struct stream *stream;
    const ino_t *cgroup; /* The id of the target's cgroup, which a restart changes, or 0. */
    int epoll_fd;        /* Add a descriptor, edge-triggered, to have drain() called early. */
    struct perf_source *perf_source;
};

/* Each function but the first two may be NULL. */
struct kind {
    const char *name; /* For ATTRIBUTE_KIND. */
    struct sample_schema schema;

    struct error *(*create)(const struct kind_setting *setting, void **state);
    void (*destroy)(void *state);

    /* Changes what the perf source samples, from cpu-clock. If this is NULL, it samples nothing. */
    void (*tune)(void *state, struct perf_sampling *sampling);

    /* Perf events are open, and the target's processes are in the collector's table. */
    struct error *(*start)(void *state);

    /* Whether the target sets the pace of samples, so that a ring may hold only milliseconds of them. */
    bool (*is_urgent)(const void *state);

    /* Sees each of the perf source's events before the collector does. Samples that it gives no values are
     * dropped. */
    void (*observe)(void *state, struct event *event);

    /* Emits the kind's own events up to the time @horizon. It is called before each perf event, too. */
    void (*drain)(void *state, int64_t horizon);

    /* Returns what the user should hear before the recording ends, once, and otherwise NULL. */
    struct error *(*warn)(void *state);

    /* Stops measuring. The perf source is still running, and drain() is called once more. */
    void (*stop)(void *state);

    /* Adds attributes, notes and any last samples to the window that is about to be sealed. */
    void (*describe)(void *state, struct profile *profile);
};

/* Gives NULL for time on the CPU. Refuses options that contradict each other. */
struct error *kind_choose(const struct kind_options *options, const struct kind **kind);

extern const struct kind off_cpu_kind, wall_kind;
extern const struct kind event_kind;
extern const struct kind heap_kind;
