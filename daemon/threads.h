/* How the daemon's threads are watched, and their priority. */
#pragma once

#include <sys/resource.h>

#include "lib/base/threads.h"

/* What another thread needs to watch this one. */
struct thread_handle {
    pid_t tid;
    clockid_t cpu_clock;
};

static inline struct thread_handle thread_self(void)
{
    struct thread_handle self = {.tid = gettid()};
    pthread_getcpuclockid(pthread_self(), &self.cpu_clock);
    return self;
}

/* A raised priority is for keeping up with the rings. Work that can wait gives it up, with all it starts. */
static inline void thread_drop_priority(void)
{
    if (getpriority(PRIO_PROCESS, 0) < 0)
        setpriority(PRIO_PROCESS, 0, 0);
}
