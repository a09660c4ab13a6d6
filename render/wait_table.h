/* Waits by reason, and by the application's own caller. Text, JSON and the viewer all show this table. */
#pragma once

#include "lib/profile/profile.h"

struct wait_row {
    const char *reason;
    const struct frame *caller; /* NULL in the sum for a reason. */
    double total, total_before;
    double longest; /* Of its waits, in microseconds, or 0 if that is unknown. */
};

struct wait_rows {
    struct wait_row *items; /* Largest first, or by the size of their change in a differential profile. */
    size_t count, capacity;
};

/* Empty for a profile that has no waits. It borrows from the profile. */
struct wait_table {
    struct wait_rows reasons, callers;
};

void wait_table_init(struct wait_table *table, const struct profile *profile);
void wait_table_deinit(struct wait_table *table);
