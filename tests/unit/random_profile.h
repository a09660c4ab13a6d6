/* Seeded random profiles, and a comparison of profiles that ignores their ids. */
#pragma once

#include "lib/profile/profile.h"

/* What a format is able to hold, and so what is generated or described. */
enum profile_features {
    WITH_LABELS = 1 << 0,
    WITH_PLACES = 1 << 1, /* Modules, files, lines, addresses and every kind of frame. */
    WITH_VALUES = 1 << 2, /* More than one. */
    WITH_FRACTIONS = 1 << 3,
    WITH_HISTORY = 1 << 4, /* Row times, spans, notes, empty stacks, and bytes that are not UTF-8. */
    WITH_EVERYTHING = (1 << 5) - 1,
};

/* Initializes @profile. */
void random_profile(struct profile *profile, unsigned seed, enum profile_features features);

void assert_same_profile(const struct profile *left, const struct profile *right,
                         enum profile_features features);
