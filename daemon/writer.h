/*
 * The writer thread does all that may be slow. It names each slice, joins slices into windows, shows
 * each whole window to the observers, and saves it. It alone uses the symbolizer and writes history.
 */
#pragma once

#include "daemon/recent.h"
#include "lib/store/history.h"

/* Called on the writer thread with each whole, named window, just after the attempt to save it. */
struct window_observer {
    void (*observe)(void *context, const struct profile *window);
    void *context;
};

struct writer_options {
    struct slice_queue *queue;
    struct recent *recent;
    const char *state_directory;
    struct history_limits limits;
    const struct symbolizer_options *symbols;
};

/* Counts are since the start. */
struct writer_report {
    uint64_t quality[QUALITY_COUNTERS];
    struct cpu_audit audit;
    double sampled_time; /* Nanoseconds of CPU time. */
    uint64_t saved_windows, unsaved_windows, dropped_windows, write_failures;
    struct history_limits limits;
    /* Of the previous run. Both are set once writer_start() has returned, and never change. */
    int64_t resumed_from; /* When its last window ended, on the wall clock, or 0. */
    bool was_interrupted; /* It crashed or was killed, or the machine went down. */
    char problem[512]; /* Why history cannot be written now, or "". */
};

struct writer;

/* Locks the history. */
struct error *writer_create(const struct writer_options *options, struct writer **writer);

/* Only before writer_start(). */
void writer_add_observer(struct writer *writer, struct window_observer observer);
struct error *writer_start(struct writer *writer);

/* Closes the queue, and waits until all of it has been saved. */
void writer_stop(struct writer *writer);
void writer_destroy(struct writer *writer);

/* Any thread may call these. */
void writer_set_limits(struct writer *writer, struct history_limits limits);
struct writer_report writer_report(struct writer *writer);

/* Adds all but the rows of the latest whole window to @profile. */
void writer_copy_latest(struct writer *writer, struct profile *profile);
