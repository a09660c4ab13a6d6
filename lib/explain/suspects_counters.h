/* Finds quotas, neighbours, memory and stalls in the kernel's counters. Private to lib/explain. */
#pragma once

#include "lib/explain/suspects.h"

/* Call it last: a stall of the host counts only if it left a mark on the target. */
void suspects_add_counters(struct lineup *lineup);
