/*
 * Every wait ends in the same few functions of the kernel and the C library. What tells waits apart is
 * their reason, and the place in the application that asked for them.
 */
#pragma once

#include "lib/profile/profile.h"

/* Whether @profile is of off-CPU or wall-clock time. */
bool profile_has_waits(const struct profile *profile);

/* Whether @frame is part of going to sleep, in a profile that has waits. */
bool frame_is_scheduler(const struct profile *profile, const struct frame *frame);

/* The label "reason", or else "state", which is all that running threads and older files have. */
const char *wait_reason(const struct profile *profile, labels_id labels);

/* The longest single wait among the samples with @labels, in microseconds, or 0 if that is unknown. */
double wait_longest(const struct profile *profile, labels_id labels);

bool profile_has_reasons(const struct profile *profile);

/* How many of the wait table's labels to keep. Each includes those before it. */
enum wait_detail {
    WAIT_DETAIL_NONE,
    WAIT_DETAIL_STATE,
    WAIT_DETAIL_REASON,
    WAIT_DETAIL_LONGEST,
};

labels_id wait_copy_labels(struct profile *to, const struct profile *from, labels_id labels,
                           enum wait_detail detail);

/*
 * Returns, for each stack, the part of it that ends in the application's own caller: its innermost frame
 * outside the kernel, system libraries and its language's standard library. A stack that has none gives
 * the next best thing. The caller frees it.
 */
stack_id *profile_own_callers(const struct profile *profile);
