/*
 * The watchdog decides when a restart would help. A restart costs the samples in flight, and mends neither
 * a starved host nor a bad disk, so lateness alone is never enough. A thread is hung if it makes no progress
 * while it neither runs nor wants to, or while it burns CPU time.
 *
 * Time is counted in checks, not read from the clock, so a freeze of the daemon or the machine counts as one.
 */
#pragma once

#include "daemon/pipeline/health.h"

/* One look at a thread. */
struct thread_look {
    int64_t progress; /* Any value that changes when it gets something done. */
    int64_t cpu_time;
    bool is_runnable;
};

struct thread_watch {
    struct thread_look last;
    int64_t blocked, spun; /* Since its last progress. */
};

void thread_watch_update(struct thread_watch *watch, struct thread_look look, int64_t interval);

struct watchdog {
    int64_t interval; /* Between checks. */
    int64_t patience;
    struct thread_watch collector, writer;
    int64_t blind;          /* For how long no samples have arrived. */
    uint64_t blind_windows; /* The writer's count when that was noticed. */
};

/* @limit is the service manager's own, or 0. */
void watchdog_init(struct watchdog *watchdog, int64_t limit);

/* Call it once in each interval. Returns the reason to restart, or NULL. */
const char *watchdog_check(struct watchdog *watchdog, struct pipeline *pipeline);
