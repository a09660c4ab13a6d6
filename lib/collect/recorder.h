/*
 * A recorder is the live pipeline for one target: it opens the events, feeds them to a
 * collector, and hands out sealed windows. `smolder record` seals once, and the daemon often.
 *
 *     while (running) {
 *         wait for recorder_fd(), for at most recorder_timeout();
 *         recorder_poll();
 *     }
 *     recorder_stop();
 *     window = recorder_seal();
 *
 * One thread owns a recorder.
 */
#pragma once

#include "lib/collect/collector.h"
#include "lib/collect/cpu_meter.h"
#include "lib/collect/kind.h"
#include "lib/collect/target.h"
#include "lib/source/perf/access.h"

/* Zeroed, these are the defaults. */
struct sampling_options {
    int64_t frequency;
    enum unwind_method method;
};

enum {
    DEFAULT_FREQUENCY = 99
};

/* -F, -g and --call-graph, for a struct sampling_options. */
extern const struct option_spec sampling_option_specs[];

/* The same, with libunwind, which is too fragile for anything that keeps running. */
extern const struct option_spec record_sampling_option_specs[];

struct recorder_options {
    const struct target *target; /* Must outlive the recorder. */
    struct sampling_options sampling;
    const char *command; /* If the target's one pid is about to exec, its command line. */
    struct perf_opener opener;
    const struct kind *kind;                 /* NULL for time on the CPU. */
    const struct kind_options *kind_options; /* Must outlive the recorder. */
};

struct recorder;

/* Starts sampling. Raises this process's soft limits on open files and locked memory. */
struct error *recorder_create(const struct recorder_options *options, struct recorder **recorder);
void recorder_destroy(struct recorder *recorder);

int recorder_fd(const struct recorder *recorder);
int64_t recorder_timeout(const struct recorder *recorder);

/* Takes in all events so far, and follows CPU hotplug. Any trouble becomes a quality note. */
void recorder_poll(struct recorder *recorder);

/* What cannot wait for the report, such as a cost to the target, or NULL. The caller destroys it. */
struct error *recorder_warning(struct recorder *recorder);

/* Whether the target is only pids and threads, and all of them have exited. */
bool recorder_target_exited(const struct recorder *recorder);

void recorder_stop(struct recorder *recorder);

/* Returns all samples since the last seal. The caller destroys the window. */
struct window *recorder_seal(struct recorder *recorder);

/* For a caller that adjusts the window first, and then seals the stream itself. Returns the window's span. */
struct span recorder_end_window(struct recorder *recorder);
struct stream *recorder_stream(const struct recorder *recorder);

/* The target's CPU time at the last seal. Ask before the next poll. */
struct meter_mark recorder_mark(const struct recorder *recorder);

/* The open window so far. It has counters, but no names. */
const struct profile *recorder_progress(const struct recorder *recorder);

const char *recorder_description(const struct recorder *recorder);
size_t recorder_ring_bytes(const struct recorder *recorder);
