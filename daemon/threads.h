/* Small helpers over pthreads. Deadlines are on the monotonic clock. */
#pragma once

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/scope.h"

/* Holds @mutex to the end of the scope. */
#define SCOPED_LOCK(mutex) \
    SCOPED(mutex_release) __attribute__((unused)) pthread_mutex_t *held_ = mutex_acquire(mutex)

static inline pthread_mutex_t *mutex_acquire(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void mutex_release(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

/* A time that has passed counts as zero. */
static inline struct timespec timespec_of(int64_t time)
{
    return time > 0 ? (struct timespec){time / SECOND, time % SECOND} : (struct timespec){0};
}

/* Returns false once @deadline has passed. */
static inline bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline)
{
    struct timespec until = timespec_of(deadline);
    return pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until) == 0;
}

static inline struct error *thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                                         void *context)
{
    int code = pthread_create(thread, NULL, run, context);
    if (code)
        return error_from_errno(code, "cannot start the %s thread", name);
    pthread_setname_np(*thread, name);
    return NULL;
}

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
