#include "lib/source/bpf/ring_plan.h"

#include "lib/base/clock.h"
#include "lib/source/bpf/programs/capture_record.h"

#define COUNTING_TIME (200 * MILLISECOND)
#define CALM_TIME (300 * SECOND)
#define RETRY_TIME (60 * SECOND)
#define TOO_FEW_SECONDS 0.25
#define ENOUGH_SECONDS 0.5
#define QUIET_SHARE 0.33 /* A little less than that at which the program wakes its reader. */

enum {
    BYTES_PER_CPU = 384 << 10,
    USUAL_RATE = 99,
    SMALL_RINGS_BUDGET = 96 << 20,
    LARGE_RING_BUDGET = 64 << 20,
    SMALLEST_RING = 64 << 10,
    MOST_UNREAD = 4 << 20,
    TOO_FEW_RECORDS = 6,
    ENOUGH_RECORDS = 16,
};

static uint64_t least(uint64_t left, uint64_t right)
{
    return left < right ? left : right;
}

static uint64_t most(uint64_t left, uint64_t right)
{
    return left > right ? left : right;
}

static size_t round_down(uint64_t size)
{
    return (size_t)1 << (63 - __builtin_clzll(least(most(size, SMALLEST_RING), RING_PLAN_LARGEST)));
}

struct ring_plan ring_plan_start(size_t cpus, uint64_t rate, int64_t now)
{
    uint64_t usual = cpus * BYTES_PER_CPU;
    uint64_t total = most(usual, least(usual * rate / USUAL_RATE, SMALL_RINGS_BUDGET));
    size_t first = round_down(total / 3 * 2);
    return (struct ring_plan){
        .ring_size = first, .spill_size = round_down(total - first), .rate = rate, .counted_from = now};
}

/* A byte for each nanosecond is a fraction of what a CPU can copy, so no rate can take it all. */
static uint64_t deepest_in_time(const struct ring_plan *plan)
{
    return most(least(SECOND / plan->rate, RECORD_DEEPEST_STACK), RECORD_BLIND_COPY);
}

uint64_t ring_plan_stack_limit(const struct ring_plan *plan)
{
    return least(deepest_in_time(plan), most(plan->ring_size, plan->large_size) / 4 * 3);
}

/* Returns 0 if rings of @capacity will do. */
static uint64_t bytes_needed(uint64_t largest, double flow, uint64_t capacity)
{
    if (largest * TOO_FEW_RECORDS <= capacity && flow * TOO_FEW_SECONDS <= (double)capacity)
        return 0;
    return most(largest * ENOUGH_RECORDS, (uint64_t)(flow * ENOUGH_SECONDS));
}

size_t ring_plan_review(struct ring_plan *plan, uint64_t deepest, int64_t now)
{
    int64_t elapsed = now - plan->counted_from;
    double flow = (double)plan->bytes * SECOND / (double)most((uint64_t)elapsed, COUNTING_TIME);
    uint64_t largest = most(plan->largest, deepest <= deepest_in_time(plan) ? deepest : 0);
    if (elapsed >= COUNTING_TIME) {
        plan->counted_from = now;
        plan->flow = flow;
        plan->bytes = plan->largest = 0;
    }
    uint64_t small = plan->ring_size + plan->spill_size;
    if (bytes_needed(largest, flow, small))
        plan->needed_at = now;
    uint64_t needed = bytes_needed(largest, flow, small + plan->large_size);
    size_t size = now - plan->needed_at > CALM_TIME ? 0 : plan->large_size;
    if (needed)
        size = most(size, round_down(least(2 * needed, LARGE_RING_BUDGET)));
    /* A size that was asked for and did not come was refused. */
    if (size == plan->large_size ||
        (plan->asked_size != plan->large_size && now - plan->asked_at < RETRY_TIME))
        return plan->large_size;
    plan->asked_at = now;
    return plan->asked_size = size;
}

int64_t ring_plan_quiet_time(const struct ring_plan *plan)
{
    double unread = QUIET_SHARE * (double)most(plan->ring_size, plan->large_size);
    return (int64_t)((unread < MOST_UNREAD ? unread : MOST_UNREAD) / (plan->flow + 1) * SECOND);
}
