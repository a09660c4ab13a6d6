/*
 * The source that samples through perf_event_open. It has one ring for each CPU, fed either by
 * one CPU-wide event, or by an event for each thread that the thread's children inherit.
 *
 * One thread owns a source.
 */
#pragma once

#include "lib/base/id_list.h"
#include "lib/source/event.h"
#include "lib/source/perf_attributes.h"

struct perf_source;

struct perf_source_options {
    struct perf_sampling sampling;
    const struct id_list *cpus; /* Empty for all. Must outlive the source. */
    int cgroup_fd;              /* Narrows CPU-wide events, or -1. Duplicated. */
    struct perf_opener opener;
    struct event_handler handler;
    bool probes_lua; /* Samples come with a Lua probe. */
};

/* CPU-wide events start at once. Otherwise nothing is sampled until a thread is added. */
struct error *perf_source_create(const struct perf_source_options *options, struct perf_source **source);
void perf_source_destroy(struct perf_source *source);

/*
 * Starts sampling a thread. The error's code is ESRCH if it has gone. Set @may_have_inherited if
 * it was born after others were added, so that it is not counted twice.
 */
struct error *perf_source_add_thread(struct perf_source *source, pid_t tid, bool may_have_inherited);

/* Reports what a thread, and those that it starts, map and run, but takes no samples. False if it cannot. */
bool perf_source_watch_thread(struct perf_source *source, pid_t tid);

/* Drain when this becomes readable, and after the interval at the latest. */
int perf_source_fd(const struct perf_source *source);
int64_t perf_source_interval(const struct perf_source *source);

/* Gives the handler every event up to now. */
void perf_source_drain(struct perf_source *source);

/* All that the events on threads have counted so far. */
uint64_t perf_source_count_threads(const struct perf_source *source);

/* Stops sampling and drains. Returns all that the events counted: CPU time, for cpu-clock. */
uint64_t perf_source_stop(struct perf_source *source);

/* These three act on CPU-wide events only. Follow hotplug about once a second. */
struct error *perf_source_follow_hotplug(struct perf_source *source);
struct error *perf_source_change_cgroup(struct perf_source *source, int cgroup_fd);
void perf_source_change_period(struct perf_source *source, uint64_t period);

bool perf_source_sees_kernel(const struct perf_source *source);
size_t perf_source_ring_bytes(const struct perf_source *source);
