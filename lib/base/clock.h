/* Times and durations are signed nanoseconds throughout. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

static inline int64_t clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

/* The clock of events and deadlines. */
static inline int64_t clock_monotonic(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/* The clock of profiles: time since the Unix epoch. */
static inline int64_t clock_realtime(void)
{
    return clock_read(CLOCK_REALTIME);
}
