/* What the daemon and its helper processes cost. */
#pragma once

#include <stdint.h>

struct own_cost {
    int64_t cpu_time;
    uint64_t memory; /* Summed PSS, without the kernel's rings. */
    uint64_t open_files;
};

struct own_cost own_cost_measure(void);
