/* The hot-function table that text and JSON both show. */
#pragma once

#include "lib/profile/functions.h"
#include "render/wait_table.h"

struct table_row {
    const struct frame *frame;
    double self, total;
    double self_before, total_before; /* In a differential profile. */
};

/* The samples under one chain of label roots. */
struct table_group {
    stack_id stack;
    double total;
};

struct table {
    VECTOR(struct table_row) rows;     /* By self value, or by its change in a differential profile. */
    VECTOR(struct table_group) groups; /* Largest first. */
    struct wait_table waits;
    double total, total_before;
    bool differential;
};

void table_init(struct table *table, const struct profile *profile);
void table_deinit(struct table *table);

/* Fills @roots, which has room for PROFILE_MAX_LABELS, outermost first. Returns how many there are. */
size_t table_group_roots(const struct profile *profile, const struct table_group *group,
                         const struct frame **roots);

/* How many of @count rows to show under a @limit that is 0 for all. */
static inline size_t table_limit(size_t count, size_t limit)
{
    return limit && limit < count ? limit : count;
}
