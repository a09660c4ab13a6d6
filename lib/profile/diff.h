/*
 * A differential profile is a profile with two values in one unit, "before" and "after", and
 * "after" is its default. Two-column folded text and `smolder diff` both make one.
 */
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
