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

/* What "before" has been multiplied by, or 1. */
double diff_scale(const struct profile *diff);

/* An amount of "before" as it was counted. */
double diff_unscaled(const struct profile *diff, double amount);

/* Scaling leaves rounding errors, which are no change. */
double diff_change(double after, double before);
