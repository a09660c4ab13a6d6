#include "render/table.h"

#include <math.h>

#include "lib/base/hash_map.h"
#include "lib/base/scope.h"
#include "lib/profile/diff.h"

DEFINE_HASH_MAP(group_totals, double)

static int compare_rows(const void *left_item, const void *right_item, void *profile)
{
    const struct table_row *left = left_item, *right = right_item;
    int order = COMPARE(fabs(diff_change(right->self, right->self_before)),
                        fabs(diff_change(left->self, left->self_before)));
    if (!order)
        order = COMPARE(fabs(diff_change(right->total, right->total_before)),
                        fabs(diff_change(left->total, left->total_before)));
    if (!order)
        order =
            strcmp(profile_string(profile, left->frame->name), profile_string(profile, right->frame->name));
    return order ? order : COMPARE(left->frame, right->frame);
}

static int compare_groups(const void *left_item, const void *right_item)
{
    const struct table_group *left = left_item, *right = right_item;
    return left->total != right->total ? COMPARE(right->total, left->total)
                                       : COMPARE(left->stack, right->stack);
}

static void add_groups(struct table *table, const struct profile *profile)
{
    SCOPED_FREE stack_id *roots = memory_allocate(profile->stacks.nodes.count, sizeof(*roots));
    for (stack_id stack = 1; stack < profile->stacks.nodes.count; stack++) {
        stack_id caller = profile_caller(profile, stack);
        bool is_root = roots[caller] == caller && profile_leaf(profile, stack)->kind == FRAME_LABEL;
        roots[stack] = is_root ? stack : roots[caller];
    }
    struct group_totals totals = {0};
    for (size_t row = 0; row < profile->rows.count; row++) {
        stack_id root = roots[profile->rows.items[row].stack];
        if (root != STACK_EMPTY)
            *group_totals_put(&totals, root) += profile_row_values(profile, row)[profile->default_value];
    }
    hash_map_for_each (entry, &totals)
        if (entry->value != 0)
            vector_push(&table->groups, (struct table_group){(stack_id)entry->key, entry->value});
    group_totals_deinit(&totals);
    vector_sort(&table->groups, compare_groups);
}

void table_init(struct table *table, const struct profile *profile)
{
    *table = (struct table){
        .total = profile_total(profile, profile->default_value),
        .differential = profile_is_diff(profile),
    };
    SCOPED_FREE struct function_cost *costs = profile_function_costs(profile, profile->default_value);
    SCOPED_FREE struct function_cost *before = NULL;
    if (table->differential) {
        before = profile_function_costs(profile, DIFF_BEFORE);
        table->total_before = profile_total(profile, DIFF_BEFORE);
    }
    for (frame_id id = 1; id < profile->frames.count; id++) {
        struct table_row row = {&profile->frames.items[id], costs[id].self, costs[id].total,
                                before ? before[id].self : 0, before ? before[id].total : 0};
        if (row.self != 0 || row.total != 0 || row.total_before != 0)
            vector_push(&table->rows, row);
    }
    if (table->rows.count)
        qsort_r(table->rows.items, table->rows.count, sizeof(struct table_row), compare_rows,
                (void *)profile);
    add_groups(table, profile);
    wait_table_init(&table->waits, profile);
}

void table_deinit(struct table *table)
{
    vector_deinit(&table->rows);
    vector_deinit(&table->groups);
    wait_table_deinit(&table->waits);
}

size_t table_group_roots(const struct profile *profile, const struct table_group *group,
                         const struct frame **roots)
{
    size_t count = 0;
    for (stack_id stack = group->stack; stack && count < PROFILE_MAX_LABELS;
         stack = profile_caller(profile, stack))
        count++;
    stack_id stack = group->stack;
    for (size_t i = count; i-- > 0; stack = profile_caller(profile, stack))
        roots[i] = profile_leaf(profile, stack);
    return count;
}
