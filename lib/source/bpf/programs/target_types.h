/* What thread_table.h and its loader agree on. */
#pragma once

#include <linux/types.h>

/* Why an id is in the target. */
enum {
    CHOSEN_THREAD = 1,
    CHOSEN_PROCESS = 2,
};

struct target_rules {
    __u32 everything, follow_children;
    __u32 pid_namespace;
    __s32 own_pid;
};
