#include "render/wait_table.h"

#include <math.h>

#include "lib/base/hash_map.h"
#include "lib/base/scope.h"
#include "lib/profile/diff_values.h"
#include "lib/profile/functions.h"
#include "lib/profile/waits.h"

DEFINE_HASH_MAP(wait_sums, struct wait_row)

static int compare_rows(const void *left_item, const void *right_item)
{
    const struct wait_row *left = left_item, *right = right_item;
    int order = COMPARE(fabs(diff_change(right->total, right->total_before)),
                        fabs(diff_change(left->total, left->total_before)));
    if (!order)
        order = strcmp(left->reason, right->reason);
    return order ? order : COMPARE(left->caller, right->caller);
}

static void add_row(struct wait_sums *sums, const struct profile *profile, size_t row, frame_id caller)
{
    labels_id labels = profile->rows.items[row].labels;
    const char *reason = wait_reason(profile, labels);
    struct wait_row *sum =
        wait_sums_put(sums, (uint64_t)string_table_find(&profile->strings, reason) << 32 | caller);
    sum->reason = reason;
    sum->longest = fmax(sum->longest, wait_longest(profile, labels));
    sum->caller = caller ? &profile->frames.items[caller] : NULL;
    sum->total += profile_row_values(profile, row)[profile->default_value];
    sum->total_before += profile_is_diff(profile) ? profile_row_values(profile, row)[DIFF_BEFORE] : 0;
}

void wait_table_init(struct wait_table *table, const struct profile *profile)
{
    *table = (struct wait_table){0};
    if (!profile_has_waits(profile))
        return;
    SCOPED_FREE stack_id *callers = profile_own_callers(profile);
    SCOPED_FREE frame_id *functions = profile_functions(profile);
    SCOPED(wait_sums_deinit) struct wait_sums sums = {0};
    for (size_t row = 0; row < profile->rows.count; row++) {
        stack_id caller = callers[profile->rows.items[row].stack];
        add_row(&sums, profile, row, 0);
        add_row(&sums, profile, row, functions[profile->stacks.nodes.items[caller].frame]);
    }
    hash_map_for_each (entry, &sums) {
        struct wait_rows *rows = entry->value.caller ? &table->callers : &table->reasons;
        if (entry->value.total != 0 || entry->value.total_before != 0)
            vector_push(rows, entry->value);
    }
    vector_sort(&table->reasons, compare_rows);
    vector_sort(&table->callers, compare_rows);
}

void wait_table_deinit(struct wait_table *table)
{
    vector_deinit(&table->reasons);
    vector_deinit(&table->callers);
}
