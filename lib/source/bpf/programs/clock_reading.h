/*
 * For BPF programs: a clock's readers are loaded only when they are needed, so they take turns by tail calls.
 * The capture program calls the first, and each calls the next, until one knows the thread or none is left.
 */
#pragma once

#define READINGS_PER_CPU 1

#include "lib/source/bpf/programs/clock_types.h"
#include "lib/source/bpf/programs/reading.h"

/* The kernel offers its helpers for memory only under a licence that is compatible with the GPL. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, MAX_READERS + 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} stages SEC(".maps");

static __always_inline struct reading *current_reading(void)
{
    return bpf_map_lookup_elem(&readings, &(__u32){0});
}

/* Returns only if there is no further reader. */
static __always_inline void call_next_reader(void *context, struct reading *reading)
{
    bpf_tail_call(context, &stages, ++reading->stage);
}

/* The whole of a runtime's NAME.bpf.c, after its includes. */
#define CLOCK_READER(name)                              \
    SEC("perf_event")                                   \
    int read_##name(void *context)                      \
    {                                                   \
        struct walker walker = {current_reading()};     \
        if (!walker.reading)                            \
            return 0;                                   \
        RUN_READER(name, &walker);                      \
        if (!walker.reading->size)                      \
            call_next_reader(context, walker.reading);  \
        bpf_tail_call(context, &stages, STAGE_CAPTURE); \
        return 0;                                       \
    }
