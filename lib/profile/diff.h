/*
 * A differential profile is a profile with two values in one unit, "before" and "after", and
 * "after" is its default. Two-column folded text and `smolder diff` both make one.
 */
#pragma once

#include "lib/profile/diff_values.h"

struct diff_options {
    bool normalize;       /* Scale "before" to the total of "after". */
    bool whole_numbers;   /* Round scaled counts down, if all were whole. Vanished stacks stay above zero. */
    bool strip_addresses; /* Hex numbers in names become "0x...", so that they match across runs. */
};

/*
 * Compares the default values of two profiles that view_display() made. Frames match by name and
 * kind, because a program may move between runs. Returns the factor that "before" was scaled by.
 */
double diff_init(struct profile *diff, const struct profile *before, const struct profile *after,
                 struct diff_options options);
