/*
 * A BPF program's ring of capture records, as a source. libbpf's own reader cannot stop before a record,
 * which merging needs. Zeroed, a ring is closed.
 */
#pragma once

#include "lib/base/vector.h"
#include "lib/source/bpf/programs/capture_record.h"
#include "lib/source/event.h"
#include "lib/source/merge.h"

struct capture_record_handler {
    void (*handle)(void *context, struct event *sample, const struct capture_record *record);
    void *context;
};

struct bpf_ring {
    struct source source;
    struct merge *merge;
    struct capture_record_handler handler;
    uint64_t *tail;
    uint8_t *mapping;
    size_t size;
    VECTOR(uint8_t) whole_stack; /* Of the latest sample that had holes. */
};

/* Adds the ring whose map is @fd, which must stay open, to @merge. Close it even after an error. */
struct error *bpf_ring_open(struct bpf_ring *ring, int fd, size_t size, struct merge *merge,
                            struct capture_record_handler handler);

/* The same, for a program that may hang in mid-record. That then holds up no other source. */
struct error *bpf_ring_open_sleepable(struct bpf_ring *ring, int fd, size_t size, struct merge *merge,
                                      struct capture_record_handler handler);

/* What the program's clock reads at @time. The ring must be open. */
uint64_t bpf_ring_kernel_time(const struct bpf_ring *ring, int64_t time);

/* Unless the merge is not to emit again, have it emit all that the ring had first. */
void bpf_ring_close(struct bpf_ring *ring);
