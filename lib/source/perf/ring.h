/*
 * The kernel writes records into one ring for each CPU. A process may exec on one CPU and
 * be sampled on another, so the rings are always read together, merged by time.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/base/vector.h"

struct perf_ring {
    struct perf_event_mmap_page *control; /* NULL while unmapped. */
    const uint8_t *data;
    size_t size; /* A power of two. */
    uint64_t head, tail;
    int64_t next_time;
    bool is_next_time_odd; /* Then @next_time stands in for it. */
    int64_t last_time;     /* Of the latest record whose time was believed. */
    int64_t last_horizon;
};

/* Returns 0 or an errno. */
int perf_ring_map(struct perf_ring *ring, int fd, size_t size);
void perf_ring_unmap(struct perf_ring *ring);

/* Bytes for each of @count rings: enough for @bytes_per_second, within @allowance and the budget. */
size_t perf_ring_choose_size(size_t count, uint64_t bytes_per_second, uint64_t allowance);

enum {
    PERF_RING_SMALLEST = 512 * 1024
};

struct perf_ring_reader {
    void (*read)(void *context, const void *record, size_t size);
    void *context;
    uint64_t joined[(UINT16_MAX + 1) / sizeof(uint64_t)]; /* For a record that wraps around. */
};

/*
 * Reads every record up to @horizon, oldest first. Take the horizon from the clock just before:
 * whatever led up to an earlier record is then sure to be in its own ring already. Reorders @rings.
 *
 * A record from the future, or from long before the one that it follows, is given the earliest time that
 * it can have had. So none can hold up its ring, and no reader sees such a time.
 */
void perf_rings_drain(struct perf_ring **rings, size_t count, int64_t horizon,
                      struct perf_ring_reader *reader);
