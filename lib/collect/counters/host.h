/* Counts the host's pressure and steal time. */
#pragma once

#include "lib/collect/counters/rows.h"

/* Zeroed, it has not been read. */
struct host_counters {
    uint64_t totals[COUNTER_COUNT];
    bool is_counted[COUNTER_COUNT];
};

/* Adds what has been counted since the last reading to @values. */
void host_counters_read(struct host_counters *host, double *values);
