/* Small helpers over pthreads. Deadlines are on the monotonic clock. */
#pragma once

#include <pthread.h>
#include <signal.h>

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

/* Signals are left to the main thread. */
static inline struct error *thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                                         void *context)
{
    sigset_t all, original;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &original);
    int code = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &original, NULL);
    if (code)
        return error_from_errno(code, "cannot start the %s thread", name);
    pthread_setname_np(*thread, name);
    return NULL;
}
