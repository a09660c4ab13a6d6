/*
 * A queueing model of a host, which writes all three streams of history. Requests pass through the phases
 * of a service, and threads with no request rest. CPU time is sampled at 99 Hz and each thread's state once a
 * second, so the result is as noisy as real history. A seed decides everything.
 */
#pragma once

#include "lib/explain/inquiry.h"

enum fault {
    FAULT_NONE,
    FAULT_LESS_TRAFFIC,
    FAULT_LOCK,
    FAULT_UPSTREAM,
    FAULT_DISK,
    FAULT_QUOTA,
    FAULT_NEIGHBOUR,
    FAULT_LEAK,
    FAULT_REGRESSION,
    FAULT_STEAL,
    FAULT_OOM,
    FAULTS
};

struct modelled_host {
    struct profile streams[HISTORY_STREAMS];
    int64_t now;
    struct span fault;
    char description[256];

    /* What the first cause must say. */
    const char *kinds; /* Any of these words. */
    const char *comm;  /* Or NULL. */
    const char *frame; /* One that its stack holds, or NULL. */
};

void modelled_host_init(struct modelled_host *host, enum fault fault, unsigned seed);
void modelled_host_deinit(struct modelled_host *host);
struct stream_reader modelled_host_reader(struct modelled_host *host);
