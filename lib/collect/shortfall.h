/* Counts samples that were not kept, with the cause and the remedy. A count of zero does nothing. */
#pragma once

#include "lib/profile/profile.h"

/* @remedy is NULL for the usual advice. */
void shortfall_note_full_ring(struct profile *profile, const char *remedy, uint64_t count);
void shortfall_note_throttling(struct profile *profile, uint64_t count);
void shortfall_note_skipping(struct profile *profile, uint64_t count);
void shortfall_note_unwatched(struct profile *profile, uint64_t count);
