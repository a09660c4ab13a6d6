/* The words that every output uses for a profile, its values and its frames. */
#pragma once

#include "lib/base/sink.h"
#include "lib/profile/profile.h"

/* One line, with no newline, on what was sampled, when and for how long. May be empty. */
void describe_profile(const struct profile *profile, struct sink *sink);

/* "CPU", "Off-CPU", "Heap"..., or NULL if the profile does not say. */
const char *describe_kind(const struct profile *profile);

/* What the default value counts: "samples", "bytes", "ns". */
const char *describe_unit(const struct profile *profile);

/* "1,234,567" or "0.25". */
void describe_amount(double amount, struct sink *sink);

/* "_[k]", "_[j]", "_[i]" or "". */
const char *describe_suffix(const struct frame *frame);

/* "user", "kernel", "jit", "marker" or "label". */
const char *describe_frame_kind(const struct frame *frame);

/* The file name of the frame's module, or the key of a label root. May be empty. */
const char *describe_origin(const struct profile *profile, const struct frame *frame);

static inline double percent_of(double part, double whole)
{
    return whole != 0 ? 100 * (part / whole) : 0;
}
