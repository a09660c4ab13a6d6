#include "lib/store/window_merger.h"

#include "lib/base/scope.h"
#include "lib/profile/quality_parts.h"
#include "lib/profile/timing.h"
#include "lib/profile/view_labels.h"

/* Where a stack last went. */
struct last_row {
    uint32_t position; /* Plus one. */
    labels_id labels;
};

void window_merger_init(struct window_merger *merger, struct profile *profile,
                        const struct file_tables *file_tables, const struct smol_selection *selection)
{
    const struct profile *tables = &file_tables->profile;
    *merger = (struct window_merger){
        .labels_for = selection->labels_for,
        .labels = memory_allocate(tables->label_sets.entries.count, sizeof(labels_id)),
        .last_row = memory_allocate(tables->stacks.nodes.count, sizeof(struct last_row)),
        .keep_times = selection->keep_times,
    };
    profile_copier_init(&merger->copier, profile, tables);
}

void window_merger_deinit(struct window_merger *merger)
{
    profile_copier_deinit(&merger->copier);
    free(merger->labels);
    free(merger->last_row);
}

static labels_id merge_labels(struct window_merger *merger, labels_id id)
{
    if (!merger->labels[id])
        merger->labels[id] = view_copy_labels(merger->labels_for, &merger->copier, id) + 1;
    return merger->labels[id] - 1;
}

void window_merge_description(const struct stored_window *window, const struct file_tables *file_tables,
                              struct profile *profile)
{
    struct quality_part whole = {.audit = window->audit};
    memcpy(whole.counters, window->quality, sizeof(whole.counters));
    vector_for_each (span, &window->spans)
        quality_part_add(&whole, &(struct quality_part){.span = *span});
    profile_merge_description(profile, PROFILE_DESCRIPTION(window, &file_tables->profile, whole));
}

static void find_row(struct window_merger *merger, struct row row)
{
    static const double zeroes[PROFILE_MAX_VALUES];
    struct profile *profile = merger->copier.to;
    struct last_row *last = &merger->last_row[row.stack];
    row.stack = last->position ? profile->rows.items[last->position - 1].stack
                               : profile_copy_stack(&merger->copier, row.stack);
    *last = (struct last_row){profile_add_row(profile, row, zeroes) + 1, row.labels};
}

/*
 * An hour of a big host has tens of millions of rows. Most stacks come again and again under the same
 * labels, and then need no hashing. Always inline, so that a constant @width unrolls its loop.
 */
static inline __attribute__((always_inline)) void merge_group(struct window_merger *merger, struct row row,
                                                              const stack_id *stacks, const double *values,
                                                              size_t rows, const int *positions, size_t width)
{
    const struct profile *profile = merger->copier.to;
    const struct last_row *last_row = merger->last_row;
    size_t first_of_time = merger->first_of_time;
    for (size_t i = 0; i < rows; i++) {
        const struct last_row *last = &last_row[stacks[i]];
        if (last->position <= first_of_time || last->labels != row.labels)
            find_row(merger, (struct row){stacks[i], row.labels, row.time});
        double *sums = profile_row_values(profile, last->position - 1);
        for (size_t value = 0; value < width; value++)
            sums[positions[value]] += values[i * width + value];
    }
}

static struct error *merge_value_types(const struct stored_window *window, struct profile *profile,
                                       int *positions)
{
    if (!profile->value_count)
        profile->default_value = window->default_value;
    for (size_t i = 0; i < window->value_count; i++) {
        positions[i] =
            profile_add_value_type(profile, window->value_types[i].name, window->value_types[i].unit);
        if (positions[i] < 0)
            return error_create("a profile cannot hold more than %d types of value", PROFILE_MAX_VALUES);
    }
    if (profile->default_value >= profile->value_count)
        profile->default_value = 0;
    return NULL;
}

struct error *window_merger_add_rows(struct window_merger *merger, const struct stored_window *window,
                                     const struct sample_times *times)
{
    struct profile *profile = merger->copier.to;
    int positions[PROFILE_MAX_VALUES];
    TRY(merge_value_types(window, profile, positions));
    SCOPED_VECTOR(uint32_t) new_rows = {0};
    size_t index = 0;
    vector_for_each (group, &window->groups) {
        size_t rows = window->totals_only ? 1 : group->rows;
        if (!rows)
            continue;
        struct row row = {.labels = merge_labels(merger, group->labels),
                          .time = merger->keep_times ? group->time : 0};
        if (row.time != merger->time) {
            merger->time = row.time;
            merger->first_of_time = profile->rows.count;
        }
        const stack_id *stacks = window->stacks.items + index;
        const double *values = window->values.items + index * window->value_count;
        if (window->value_count == 2)
            merge_group(merger, row, stacks, values, rows, positions, 2);
        else
            merge_group(merger, row, stacks, values, rows, positions, window->value_count);
        for (size_t i = 0; times->is_kept && i < group->rows; i++)
            vector_push(&new_rows, merger->last_row[stacks[window->totals_only ? 0 : i]].position - 1);
        index += rows;
    }
    if (times->is_kept)
        sample_times_merge(&profile->times, times,
                           (struct times_mapping){new_rows.items, positions, window->value_count, -1},
                           (struct span){0});
    else if (profile->times.is_kept && window->groups.count)
        vector_for_each (span, &window->spans)
            sample_times_add_untimed(&profile->times, *span);
    return NULL;
}
