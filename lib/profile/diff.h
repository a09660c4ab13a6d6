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
    bool join_labels;     /* Label roots of a key become one, if the sides share none of its values. */
    bool join_outermost;  /* So do outermost frames, which in folded text may be the programs' names. */
};

/*
 * Compares the default values of two profiles that view_display() made. Frames match by name and
 * kind, because a program may move between runs.
 */
void diff_init(struct profile *diff, const struct profile *before, const struct profile *after,
               struct diff_options options);

/* Multiplies "before" by @factor, and records that it did. */
void diff_scale_before(struct profile *diff, double factor);
