/*
 * Finds the causes in a change tree, one at a time. A cause is the highest subtree that changed as
 * a whole, or in which no one part stands out. Its samples are then set aside, so its ancestors
 * have nothing left to report, and what it displaced shows as one change too.
 *
 * Private to lib/explain.
 */
#pragma once

#include "lib/explain/change_tree.h"

struct cause {
    stack_id node;
    double level[SIDES];
    VECTOR(struct change_cell) cells; /* From all windows. */
};

struct cause_list {
    struct cause *items;
    size_t count, capacity;
};

void causes_find(const struct change_tree *tree, struct cause_list *causes);
void cause_list_deinit(struct cause_list *causes);

/* Whether the smaller of two levels is too small to count as having been there. */
bool level_is_absent(double smaller, double larger);

/* Returns the amount of @cause in each window. The caller frees it. */
double *cause_series(const struct change_tree *tree, const struct cause *cause);
