/*
 * The kernel says when it throttles an event, but not how many samples that costs. It holds the event back
 * until the next timer tick, so the pause before the next sample, against the pace before it, gives an
 * estimate.
 *
 * There is one for each CPU. Zeroed, it has seen nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct throttle {
    int64_t sampled_at;
    double pace; /* The usual time between samples, or 0. */
    double remainder;
    bool began, is_paused;
};

/* The kernel announces a pause just before the last sample that it lets through. */
static inline void throttle_begin(struct throttle *throttle)
{
    throttle->began = true;
}

/* Returns how many samples were held back before this one. @period is its period, if that is a time, or 0. */
uint64_t throttle_pass_sample(struct throttle *throttle, int64_t time, uint64_t period, int64_t tick);
