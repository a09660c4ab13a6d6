/* How often to sample, and how stacks are taken and walked. Zeroed, these are the defaults. */
#pragma once

#include "lib/base/options.h"
#include "lib/unwind/unwinder.h"

enum capture_choice {
    CAPTURE_AUTO,
    CAPTURE_BPF,
    CAPTURE_PERF,
};

struct sampling_options {
    int64_t frequency;
    enum unwind_method method;
    enum capture_choice capture;
};

enum {
    DEFAULT_FREQUENCY = 99
};

static inline int64_t sampling_frequency(const struct sampling_options *options)
{
    return options->frequency ? options->frequency : DEFAULT_FREQUENCY;
}

/* -F, -g, --capture and --call-graph, for a struct sampling_options. */
extern const struct option_spec sampling_option_specs[];

/* The same, with libunwind, which is too fragile for anything that keeps running. */
extern const struct option_spec record_sampling_option_specs[];
