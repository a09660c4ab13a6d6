#include "lib/explain/hot.h"

#include <math.h>

#include "lib/base/hash_map.h"
#include "lib/base/scope.h"
#include "lib/explain/naming.h"

#define SMALLEST_LEVEL 0.01
#define SMALLEST_SHARE 0.02

struct levels {
    double of[SIDES];
};

DEFINE_HASH_MAP(level_map, struct levels)

static int compare_hot(const void *left, const void *right)
{
    return COMPARE(((const struct hot_function *)right)->level[AFTER],
                   ((const struct hot_function *)left)->level[AFTER]);
}

/* Time in the kernel counts for the code that asked for it. */
static string_id function_of(const struct profile *tables, stack_id leaf)
{
    stack_id user = profile_caller(tables, leaf);
    while (profile_leaf(tables, user)->kind == FRAME_KERNEL)
        user = profile_caller(tables, user);
    stack_id named = nearest_named(tables, user);
    return profile_leaf(tables, named ? named : nearest_named(tables, leaf))->name;
}

void hot_functions_add(struct report *report, const struct change_tree *tree, bool hides_own_work)
{
    const struct profile *tables = &tree->tables;
    SCOPED(level_map_deinit) struct level_map functions = {0};
    SCOPED_FREE string_id *names = memory_allocate(change_tree_size(tree), sizeof(*names)); /* Plus one. */
    vector_for_each (cell, &tree->cells) {
        int side = tree->windows.items[cell->window].side;
        if (side == SIDES)
            continue;
        names[cell->node] = names[cell->node] ? names[cell->node] : function_of(tables, cell->node) + 1;
        level_map_put(&functions, (uint64_t)cell->comm << 32 | (names[cell->node] - 1))->of[side] +=
            cell->amount / tree->extent[side];
    }
    hash_map_for_each (entry, &functions) {
        const char *comm = profile_string(tables, entry->key >> 32);
        const double *level = entry->value.of;
        if (level[AFTER] >= fmax(SMALLEST_LEVEL, SMALLEST_SHARE * report->total[AFTER]) &&
            fmin(level[BEFORE], level[AFTER]) >= 0.6 * fmax(level[BEFORE], level[AFTER]) &&
            !(hides_own_work && comm_is_smolder(comm)))
            vector_push(&report->hot, (struct hot_function){
                                          report_keep(report, profile_string(tables, (string_id)entry->key)),
                                          report_keep(report, comm),
                                          {level[BEFORE], level[AFTER]}});
    }
    vector_sort(&report->hot, compare_hot);
    report->hot.count = report->hot.count > MAX_HOT ? MAX_HOT : report->hot.count;
}
