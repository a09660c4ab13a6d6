/*
 * The backlog is the whole windows that history has not taken yet, oldest first. Each is in memory, in
 * recent.unsaved, where queries see it, and in the spool, where the next run finds it.
 *
 * Past a budget the oldest are written off: their rows go, and their time and a count of the loss stay.
 * Neighbours among those are joined, so that no outage is too long. Only the writer thread uses it.
 */
#pragma once

#include "daemon/pipeline/recent.h"

enum {
    BACKLOG_FILE_OVERHEAD = 4096 /* Each window's file in the spool takes up to a page more than its size. */
};

struct backlog_limits {
    size_t bytes;      /* Packed, of the windows that have not been written off. */
    size_t write_offs; /* At least 1. */
};

/* What writing off has cost. */
struct backlog_loss {
    uint64_t windows, samples;
    uint64_t cpu_time; /* That the audit had counted as sampled. */
};

struct backlog_file {
    int number;
    bool exists, is_current;
};

struct backlog {
    struct recent *recent;
    const char *spool;
    struct backlog_limits limits;
    VECTOR(struct backlog_file) files; /* One for each of recent.unsaved. */
};

void backlog_deinit(struct backlog *backlog);

/*
 * Takes in what the previous run left in the spool. @saved_until is where the last window of history ends.
 * Returns the first problem, having read all that it could.
 */
struct error *backlog_restore(struct backlog *backlog, int64_t saved_until);

/* Moves the open window, which must exist, to the end of the backlog, and returns it. */
const struct profile *backlog_add_open_window(struct backlog *backlog);

/* Hands over the oldest window. Call it right after history took that one, with the new @mark. */
struct unsaved_window backlog_take_oldest(struct backlog *backlog, struct history_mark mark);

/* Keeps to the limits. Queries will give @cause for the loss. */
struct backlog_loss backlog_trim(struct backlog *backlog, const char *cause);

/* Brings the spool up to date. */
struct error *backlog_spool(struct backlog *backlog);
