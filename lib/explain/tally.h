/* Sums by name, to find which process or context carries the most of something. Private to lib/explain. */
#pragma once

#include "lib/base/hash_map.h"
#include "lib/explain/change_tree.h"

DEFINE_HASH_MAP(tally, double)

/* Removes the largest sum and returns its name, or "" if none is above zero. */
const char *tally_take_largest(struct tally *tally, const struct change_tree *tree, struct report *report,
                               double *sum);

/* Takes the tasks that did the most of @tally's softirq work. */
void tally_take_payers(struct tally *tally, const struct change_tree *tree, struct report *report,
                       struct payer *payers);
