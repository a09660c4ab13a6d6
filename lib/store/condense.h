/* Makes a window small enough to keep or send. Every total, by label and by innermost frame, stays. */
#pragma once

#include "lib/profile/merge.h"

/* Stands for the calls that were left out of a rare stack. */
#define FRAME_NAME_PRUNED "[pruned]"

/* Makes a new @copier leave addresses behind, where a name stands for them. */
void condense_addresses(struct profile_copier *copier);

/*
 * Copies @from into @to, which is new, without addresses, so that frames which share a function and
 * line merge. If that leaves more than @max_nodes nodes, the lightest stacks keep only their outer
 * calls and their innermost frame, with [pruned] between, and a quality note says so. Distinct
 * innermost frames are never merged, so they alone can exceed @max_nodes.
 */
void profile_condense(const struct profile *from, size_t max_nodes, struct profile *to);
