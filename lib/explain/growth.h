/* Tells memory that keeps growing from a warm-up, a collector's sawtooth and one allocation. Private to
 * lib/explain. */
#pragma once

#include "lib/explain/signals.h"

struct growth {
    struct span span;
    double bytes[SIDES];
    bool is_from_start; /* It was already growing when first seen. */
    bool is_over;
};

/* Finds the latest growth of a SIGNAL_MEMORY, if it has any. */
bool growth_find(const struct signal_set *set, const struct signal *signal, struct growth *growth);
