/*
 * For BPF programs that may sleep or be preempted, which tail calls and one scratch space for each CPU do not
 * suit. They have every runtime's reader compiled in. The build lists those in readers.list.h.
 */
#pragma once

#define READINGS_PER_CPU 4

#include "lib/source/bpf/programs/reading.h"
#include "readers.list.h"

/* Turned off if the kernel refuses the program with them. */
const volatile bool reads_runtimes;

/* Returns NULL if there is nothing to add to the sample. Otherwise, give it back with end_reading(). */
static __noinline struct reading *read_runtimes(struct task_struct *task, struct task_struct *sleeper,
                                                __u64 return_to)
{
    __u32 slot = 0;
    struct reading *reading = NULL;
    for (; reads_runtimes && slot < READINGS_PER_CPU; slot++) {
        reading = bpf_map_lookup_elem(&readings, &(__u32){slot});
        if (reading && !__sync_lock_test_and_set(&reading->is_taken, 1))
            break;
    }
    if (!reading || slot == READINGS_PER_CPU)
        return NULL;
    begin_reading(reading, task, return_to);
    __attribute__((unused)) struct walker walker = {reading, sleeper};
#define RUN(name) RUN_READER(name, &walker);
    EACH_READER(RUN)
#undef RUN
    if (reading->size)
        return reading;
    reading->is_taken = 0;
    return NULL;
}

static __always_inline void end_reading(struct reading *reading)
{
    if (reading)
        reading->is_taken = 0;
}
