/* What wait.bpf.c and its loader agree on. */
#pragma once

#include <linux/types.h>

enum {
    WAIT_RING_BYTES = 32 << 20
};

enum wait_state {
    WAIT_SLEEPING,
    WAIT_DISK,
    WAIT_STOPPED,
    WAIT_RUNNABLE,
};

/* The detail of a struct capture_record. Times are in nanoseconds. */
struct wait_detail {
    __u64 length;
    __u64 queued;      /* The last part of it, from the wake-up until there was a free CPU. */
    __u64 threshold;   /* A shorter wait was kept with a chance of length / threshold. */
    __u64 throttled;   /* The most of the time in the queue that a quota can account for. */
    __u32 cpu;         /* The one that the thread left. */
    __u8 state;        /* enum wait_state */
    __u8 resumed;      /* Otherwise the window ended first. */
    __u8 is_scout;     /* It is only for runtimes to look at. */
    __u8 is_continued; /* From an earlier window. */
};
