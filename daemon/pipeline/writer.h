/*
 * The writer thread does all that may be slow. It names each slice, joins slices into windows, shows
 * each whole window to the observers, and saves it. It alone uses the symbolizer and writes history.
 */
#pragma once

#include "daemon/pipeline/backlog.h"
#include "daemon/threads.h"
#include "lib/store/history.h"

/*
 * Called on the writer thread with each whole, named window of @stream, just after the attempt to save it.
 * Of the windows that end together, that of CPU time comes last.
 */
struct window_observer {
    void (*observe)(void *context, const struct profile *window);
    void *context;
    enum history_stream stream;
};

struct writer_options {
    struct slice_queue *queue;
    struct recent *recent; /* One for each stream. */
    const char *state_directory, *socket_path;
    struct history_limits limits;
    const struct symbolizer_options *symbols;
};

enum writer_step {
    WRITER_IDLE,
    WRITER_NAMING,
    WRITER_SAVING,
};

/* Counts are since the start, and of CPU time's windows. A problem may be any stream's. */
struct writer_report {
    uint64_t quality[QUALITY_COUNTERS];
    struct cpu_audit audit;
    double sampled_time; /* Nanoseconds of CPU time. */
    uint64_t saved_windows, unsaved_windows, write_failures;
    struct backlog_loss dropped; /* Its samples are counted as lost in @quality too. */
    /* The latest run of windows that kept nothing of a busy target, and the CPU time that they missed. */
    uint64_t blind_windows;
    int64_t blind_time;
    struct thread_handle thread;
    enum writer_step step;
    int64_t step_began; /* Monotonic. */
    struct history_limits limits;
    /* Of the previous run. Both are set once writer_start() has returned, and never change. */
    int64_t resumed_from;       /* When its last window ended, on the wall clock, or 0. */
    struct bookmark crashed_at; /* Zero after a clean stop. */
    char problem[512];          /* Why history cannot be written now, or "". */
    char spool_problem[512];    /* Why a restart would lose the unsaved windows, or "". */
    bool is_shut_out;           /* The folder is gone, and this process may not make another. */
};

struct writer;

/* Locks the history. */
struct error *writer_create(const struct writer_options *options, struct writer **writer);

/* Only before writer_start(). */
void writer_add_observer(struct writer *writer, struct window_observer observer);

/* Takes in the windows that the previous run could not save. Bind the socket first. */
struct error *writer_start(struct writer *writer);

/* Closes the queue, and waits until all of it has been saved or spooled. */
void writer_stop(struct writer *writer);
void writer_destroy(struct writer *writer);

/* Any thread may call these. */
void writer_set_limits(struct writer *writer, struct history_limits limits);
struct writer_report writer_report(struct writer *writer);

/* Adds all but the rows of the latest whole window of @stream to @profile. */
void writer_copy_latest(struct writer *writer, enum history_stream stream, struct profile *profile);
