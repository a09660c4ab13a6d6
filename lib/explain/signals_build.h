/* Turns the streams of history into signals. Private to lib/explain. */
#pragma once

#include "lib/explain/signals.h"

/* Call this first: it sets the windows. Those before @period decide how complete a window has to be. */
void signals_add_totals(struct signal_set *set, const struct profile *totals, const struct view *view,
                        struct span period);

/* Adds CPU time with its stacks, waits, or counters. */
void signals_add(struct signal_set *set, enum signal_source source, const struct profile *profile,
                 const struct view *view);
