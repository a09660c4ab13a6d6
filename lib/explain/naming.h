/* Chooses the names that a report shows. Private to lib/explain. */
#pragma once

#include "lib/explain/report.h"

bool frame_is_function(const struct frame *frame);

/* Whether everything that a thread does lies below the function @name. */
bool function_starts_threads(const char *name);

/* Returns the part of @stack that ends in its innermost function with a name that says anything, if any. */
stack_id nearest_named(const struct profile *profile, stack_id stack);

/* The calls of @stack, without any labels at its root. Its function is the nearest named one from @call up.
 */
struct call_path call_path_of(const struct profile *profile, stack_id stack, stack_id call,
                              struct report *report);

bool comm_is_smolder(const char *comm);
