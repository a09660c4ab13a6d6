#pragma once

#include "lib/profile/profile.h"

/*
 * Chooses the latest calm stretch before @period, from the CPU time in each window of @totals.
 * It holds no window whose samples fall short.
 * If history is too young to have one, and with @may_shorten, it splits what there is where the load
 * changed, and moves the period's start there. Returns false if there is nothing to compare with.
 */
bool baseline_choose(const struct profile *totals, bool may_shorten, struct span *period,
                     struct span *baseline);
