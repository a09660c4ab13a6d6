/*
 * Finds the shifts in a change tree, one at a time. A shift is the highest subtree that changed as
 * a whole, or in which no one part stands out. Its samples are then set aside, so its ancestors
 * have nothing left to report, and what it displaced shows as one change too.
 *
 * Private to lib/explain.
 */
#pragma once

#include "lib/explain/change_tree.h"

struct shift {
    stack_id node;
    double level[SIDES];
    VECTOR(struct change_cell) cells; /* From all windows. */
};

struct shift_list {
    struct shift *items;
    size_t count, capacity;
};

void shifts_find(const struct change_tree *tree, struct shift_list *shifts);
void shift_list_deinit(struct shift_list *shifts);

/* Whether the smaller of two levels is too small to count as having been there. */
bool level_is_absent(double smaller, double larger);

/* Returns the amount of @shift in each window. The caller frees it. */
double *shift_series(const struct change_tree *tree, const struct shift *shift);
