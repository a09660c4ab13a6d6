/*
 * A sample's context is read from its kernel frames, not from its task. Softirq work runs in
 * ksoftirqd, on top of whichever task was interrupted, and on idle CPUs, where it is pid 0.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/profile/profile.h"

enum context_kind {
    CONTEXT_USER,
    CONTEXT_KERNEL,
    CONTEXT_SOFTIRQ,
    CONTEXT_HARDIRQ,
    CONTEXT_IDLE
};

struct context {
    uint8_t kind;         /* enum context_kind */
    uint8_t softirq;      /* 1 + its vector, or 0 if that is not known. */
    bool user_stack_gone; /* The task is exiting, or exec has replaced its memory. */
};

/* Returns what each frame of @profile means for a context. The caller frees it. */
uint8_t *context_find_roles(const struct profile *profile);

/* The context after a call to a kernel frame with that @role. A stack starts from a zeroed one. */
struct context context_enter(struct context context, uint8_t role);

const char *context_name(struct context context);

/* "NET_RX" and so on, or "". */
const char *context_softirq_name(struct context context);
