/*
 * perf's ring on one CPU, as a source. A record from the future, or from long before the one that it
 * follows, is given the earliest time that it can have had. So none can hold up its ring, and no handler
 * sees such a time.
 *
 * The kernel announces a loss only with the ring's next record. Where no samples flow, that may never come.
 * Such a ring makes up an announcement, with a count of 0, after the last record of each filling.
 */
#pragma once

#include <stdatomic.h>

#include "lib/source/perf/record.h"
#include "lib/source/source.h"

struct perf_ring {
    struct source source;
    const struct perf_record_layout *layout;
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size; /* A power of two. */
    uint64_t tail;
    uint64_t full_at; /* The head when it was last found full, until that is announced. Otherwise 0. */
    bool has_no_samples;
    bool is_next_time_odd, is_next_made_up;
    int64_t last_time; /* Of the latest record whose time was believed. */
    int64_t last_horizon;
    int64_t latest_time;        /* That any record in sight can have. */
    _Atomic uint64_t overflows; /* Grows whenever it is found full. */
};

/* Reads @size bytes at @data, from where @control says that its last reader stopped. */
void perf_ring_init(struct perf_ring *ring, struct perf_event_mmap_page *control, const void *data,
                    size_t size, const struct perf_record_layout *layout);

/* Does that for the event @fd. Returns 0 or an errno. */
int perf_ring_map(struct perf_ring *ring, int fd, size_t size, const struct perf_record_layout *layout);
void perf_ring_unmap(struct perf_ring *ring);

/* Bytes for each of @count rings: enough for @bytes_per_second, within @allowance and the budget. */
size_t perf_ring_choose_size(size_t count, uint64_t bytes_per_second, uint64_t allowance);

enum {
    PERF_RING_SMALLEST = 512 * 1024 /* For samples. */
};
