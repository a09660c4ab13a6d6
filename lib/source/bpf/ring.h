/*
 * Reads a BPF ring whose records begin with their time. libbpf's own reader cannot stop before
 * a record, which merging with the perf rings needs.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/source/bpf/programs/stack_record.h"
#include "lib/source/event.h"

struct bpf_ring {
    uint64_t *tail; /* NULL while unmapped. */
    uint8_t *mapping;
    size_t size;
};

/* @fd is the ring's map, and becomes a reason for @epoll_fd to wake. */
struct error *bpf_ring_map(struct bpf_ring *ring, int fd, size_t size, int epoll_fd);
void bpf_ring_unmap(struct bpf_ring *ring);

/* Reads records in place, until one is later than @horizon or is still being written. */
void bpf_ring_drain(struct bpf_ring *ring, int64_t horizon, void (*read)(void *context, const void *record),
                    void *context);

/* The sample points into @record. It has no CPU yet. */
struct event stack_record_to_event(const struct stack_record *record);
