/* The choice between BPF capture and perf's own copy of the stack, and what comes with it. */
#pragma once

#include "lib/collect/sampling_options.h"
#include "lib/source/bpf/capture.h"
#include "lib/source/perf/attributes.h"

/* Zeroed, it has chosen nothing. It must stay in place. */
struct stack_capture {
    struct capture *bpf;    /* Or NULL for perf's copy. */
    struct error *fallback; /* Why it is perf's copy. */
    struct readers readers;
};

/* Fails only if --capture bpf cannot be had. */
struct error *stack_capture_choose(struct stack_capture *capture, enum capture_choice choice,
                                   const struct perf_sampling *sampling, struct kernel_access kernel,
                                   struct merge *merge);
void stack_capture_deinit(struct stack_capture *capture);

/* Call it after the merge has emitted. */
void stack_capture_tend(struct stack_capture *capture, int64_t now);
