/*
 * Samples that are lost are not lost evenly, so fewer samples are better than a ring that
 * stays full. The governor halves the rate on lasting loss, and doubles it again after a calm.
 * A zeroed governor is at the full rate.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct rate_governor {
    unsigned halvings;
    unsigned lossy_seconds, calm_seconds;
    uint64_t lost_before;
};

/* Call it once a second with a running count of lost samples. Returns whether the rate changed. */
bool rate_governor_update(struct rate_governor *governor, uint64_t lost);
