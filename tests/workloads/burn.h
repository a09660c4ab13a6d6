/* Workloads measure their work in CPU time, so a busy machine does not change their profiles. */
#pragma once

#include <time.h>

/* A function that keeps its own frame and its own name. */
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

/* Placed after a call, it keeps the call from becoming a jump. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

static inline double cpu_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Runs the statement that follows until the thread has used that much more CPU time. */
#define FOR_MILLISECONDS(milliseconds) \
    for (double end_ = cpu_milliseconds() + (milliseconds); cpu_milliseconds() < end_;)

/* Spins in the calling function. */
__attribute__((always_inline)) static inline void burn(double milliseconds)
{
    FOR_MILLISECONDS (milliseconds) {
        for (int i = 0; i < 200000; i++)
            KEEP_FRAME();
    }
}
