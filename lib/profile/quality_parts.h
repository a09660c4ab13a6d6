/*
 * When windows are merged, each one's counters and audit are kept as a part, so that a loss stays on the
 * time when it happened. A profile that lists no parts is its own only one.
 */
#pragma once

#include "lib/profile/profile.h"

/* The whole of @profile as one part. */
struct quality_part quality_of_profile(const struct profile *profile);

/* The sum of the parts that start within @range. */
struct quality_part quality_in_range(const struct profile *profile, struct span range);

/* The position of the first listed part that starts at or after @time. */
size_t quality_find_part(const struct profile *profile, int64_t time);

void cpu_audit_add(struct cpu_audit *sum, struct cpu_audit more);
void quality_part_add(struct quality_part *sum, const struct quality_part *more);

/*
 * Adds @whole to the counters and the audit of @profile. Its @count parts, or else itself, join those of
 * @profile. Call it before adding the spans that go with it.
 */
void profile_add_quality(struct profile *profile, const struct quality_part *whole,
                         const struct quality_part *parts, size_t count);

/* After spans were cut from either end of @profile, takes their parts out of its counters and its audit. */
void profile_narrow_quality(struct profile *profile);
