/* A layout places a profile's stacks along one axis, measured in its default value. */
#pragma once

#include "lib/profile/profile.h"

struct box {
    stack_id stack;
    uint32_t depth; /* 0 for the empty stack, which holds all others. */
    double start, total, self;
};

struct layout {
    VECTOR(struct box) boxes; /* Depth first, so each box follows its caller. Never empty. */
    double total;
    bool complete; /* No stack was left out for being small. */
};

enum layout_order {
    LAYOUT_BY_NAME,
    LAYOUT_BY_SIZE,
    LAYOUT_BY_TIME, /* A flame chart: only neighbouring rows merge. */
};

struct layout_request {
    enum layout_order order;
    double minimum;       /* Every stack with this total gets a box. */
    const double *totals; /* Each stack's, if the caller has them already. */
};

void layout_init(struct layout *layout, const struct profile *profile, struct layout_request request);
void layout_deinit(struct layout *layout);

/*
 * A profile whose stacks run from the innermost frame outwards. It borrows all but its
 * stacks and rows from @from, and only reversed_profile_deinit() may release it.
 */
void reversed_profile_init(struct profile *reversed, const struct profile *from);
void reversed_profile_deinit(struct profile *reversed);
