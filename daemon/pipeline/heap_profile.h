/* Profiles on the heap, which pass from one part of the pipeline to the next. */
#pragma once

#include "lib/profile/profile.h"

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);
