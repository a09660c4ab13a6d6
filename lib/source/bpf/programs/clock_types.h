/* What clock.bpf.c, the readers and their loaders agree on. */
#pragma once

#include <linux/types.h>

enum {
    STAGE_CAPTURE = 0, /* The readers follow it. */
    MAX_READERS = 15,
};

/* Both sides have it mapped. */
struct clock_control {
    __u64 stack_limit;
    __u64 deepest; /* Of the stacks that were beyond the limit. */
    __u64 lost;
    __u64 has_readers;
};

/* The detail of a struct capture_record. */
struct clock_detail {
    __u64 period;
    __u64 sender; /* The id of the event, as perf's records give it. */
};
