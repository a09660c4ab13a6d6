/*
 * For BPF programs: how the capture program and the runtimes' readers take turns on one sample. It
 * tail-calls the first reader, and each calls the next, until one knows the thread or none is left.
 */
#pragma once

#include "lib/source/bpf/programs/clock_types.h"
#include "lib/source/bpf/programs/kernel.h"

struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, MAX_READERS + 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} stages SEC(".maps");

struct reading {
    __u32 stage; /* Of the reader that is running, or STAGE_CAPTURE between samples. */
    __u32 size;  /* What goes into the record, from the start of @words. The rest is scratch space. */
    __u64 words[READING_BYTES / sizeof(__u64)];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct reading));
} readings SEC(".maps");

static __always_inline struct reading *current_reading(void)
{
    return bpf_map_lookup_elem(&readings, &(__u32){0});
}

/* Returns only if there is no further reader. */
static __always_inline void call_next_reader(void *context, struct reading *reading)
{
    bpf_tail_call(context, &stages, ++reading->stage);
}

/* A reader's last step. @size is a multiple of 8, and 0 if the thread is not one of its runtime's. */
static __always_inline int end_reading(void *context, struct reading *reading, __u32 size)
{
    reading->size = size;
    if (!size)
        call_next_reader(context, reading);
    bpf_tail_call(context, &stages, STAGE_CAPTURE);
    return 0;
}
