/* Ranks all that changed, with each cause above its effects. Private to lib/explain. */
#pragma once

#include "lib/explain/suspects.h"

/* Both add to a @report that has its findings. */
void causes_rank(struct report *report, const struct contrast *contrast);

/* For files, which have nothing but their stacks. */
void causes_from_findings(struct report *report, enum cause_kind kind);
