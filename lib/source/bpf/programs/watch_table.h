/* What runtimes tell their readers about each process, in shared memory. Both sides include this. */
#pragma once

#include <linux/types.h>

enum {
    WATCH_WORDS = 24,
    WATCH_WAYS = 4,
    WATCH_BUCKETS = 512,
    WATCH_REGION_SHIFT = 20,
};

struct watch_bucket {
    __u64 keys[WATCH_WAYS]; /* 0 while its watch is being written. */
    __u64 next_way;
    __u64 watches[WATCH_WAYS][WATCH_WORDS];
};

/* @reader is the first 8 bytes of its name. @region is that of a thread's stack pointer, or 0 for all. */
static inline __u64 watch_key(__u64 space, __u64 reader, __u64 region)
{
    return ((space ^ reader) * 0x9e3779b97f4a7c15 + region) * 0x9e3779b97f4a7c15 | 1;
}

static inline __u32 watch_bucket_of(__u64 key)
{
    return (__u32)(key >> 40) % WATCH_BUCKETS;
}
