/*
 * How large BPF capture's rings are. Two small ones hold a second of ordinary stacks. A large one comes when
 * they would hold less than a quarter of a second, or only a few of the deepest, and goes after a calm spell.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    RING_PLAN_LARGEST = 256 << 20
};

struct ring_plan {
    size_t ring_size, spill_size;
    size_t large_size; /* Or 0. Set it when that ring changes. */
    uint64_t rate;

    uint64_t bytes, largest; /* Of the records since @counted_from. */
    double flow;             /* Bytes a second, before that. */
    int64_t counted_from, needed_at;
    int64_t asked_at;
    size_t asked_size;
};

struct ring_plan ring_plan_start(size_t cpus, uint64_t rate, int64_t now);

static inline void ring_plan_count(struct ring_plan *plan, uint64_t record_size)
{
    plan->bytes += record_size;
    plan->largest = record_size > plan->largest ? record_size : plan->largest;
}

/* Returns the size that the large ring should have. @deepest is a stack that was beyond the limit, or 0. */
size_t ring_plan_review(struct ring_plan *plan, uint64_t deepest, int64_t now);

/* The deepest stack to copy, given the rings and the time between samples. */
uint64_t ring_plan_stack_limit(const struct ring_plan *plan);

/*
 * How long the rings can go unread at the present flow, without waking anyone. On a wide host it is shorter:
 * a wake-up is nothing beside that work, and what is unread takes room that a stall needs.
 */
int64_t ring_plan_quiet_time(const struct ring_plan *plan);
