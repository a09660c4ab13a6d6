/* The two values that make a profile a differential one. */
#pragma once

#include "lib/profile/profile.h"

enum {
    DIFF_BEFORE,
    DIFF_AFTER
};

/* Gives a profile that has no values yet those of a differential one. */
void diff_add_value_types(struct profile *profile, const char *unit);

/* Also false when a view has chosen "before", which is then drawn like any other value. */
bool profile_is_diff(const struct profile *profile);
