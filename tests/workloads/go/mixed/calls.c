#include "calls.h"

#include <pthread.h>

void calledBack(void);

static volatile long sink;

/* The frame pointer is spoilt at every instruction of this, but not at the first and last of c_spin. */
__attribute__((noinline)) void c_count(long rounds)
{
    for (long i = 0; i < rounds; i++)
        sink += i;
}

__attribute__((noinline)) long c_spin(long rounds)
{
#ifndef KEEPS_FRAME_POINTER
    __asm__ volatile("mov $1, %%rbp" ::: "rbp", "memory");
#endif
    c_count(rounds);
    return sink;
}

long c_heavy(void)
{
    return c_spin(1500000) + 1;
}

void c_light(void)
{
    sink += c_spin(500000);
}

__attribute__((noinline)) void c_call_back(void)
{
    calledBack();
    sink++;
}

static void *run_thread(void *unused)
{
    for (int i = 0; i < 10; i++)
        c_call_back();
    return unused;
}

void c_call_back_on_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_thread, NULL) == 0)
        pthread_join(thread, NULL);
}
