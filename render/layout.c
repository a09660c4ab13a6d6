#include "render/layout.h"

#include "lib/base/scope.h"

struct sorter {
    const struct profile *profile;
    const double *totals;
    enum layout_order order;
};

static int compare_stacks(const void *left_item, const void *right_item, void *context)
{
    const struct sorter *sorter = context;
    const struct profile *profile = sorter->profile;
    stack_id left = *(const stack_id *)left_item, right = *(const stack_id *)right_item;
    if (profile_caller(profile, left) != profile_caller(profile, right))
        return COMPARE(profile_caller(profile, left), profile_caller(profile, right));
    if (sorter->order == LAYOUT_BY_SIZE && sorter->totals[left] != sorter->totals[right])
        return COMPARE(sorter->totals[right], sorter->totals[left]);
    int order = strcmp(profile_string(profile, profile_leaf(profile, left)->name),
                       profile_string(profile, profile_leaf(profile, right)->name));
    return order ? order : COMPARE(left, right);
}

/* The position of the first of @stacks, which are sorted by caller, whose caller is not below @caller. */
static size_t find_callees(const struct profile *profile, const stack_id *stacks, size_t count,
                           stack_id caller)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (profile_caller(profile, stacks[middle]) < caller)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static void place(struct layout *layout, const struct sorter *sorter, const double *self,
                  const stack_id *stacks, size_t count, double minimum)
{
    struct level {
        stack_id stack;
        size_t next;
        double start;
    };
    SCOPED_VECTOR(struct level) levels = {0};
    vector_push(&layout->boxes, (struct box){.total = layout->total, .self = self[STACK_EMPTY]});
    vector_push(&levels, (struct level){.start = self[STACK_EMPTY]});
    while (levels.count) {
        struct level *level = &levels.items[levels.count - 1];
        if (level->next == count || profile_caller(sorter->profile, stacks[level->next]) != level->stack) {
            levels.count--;
            continue;
        }
        stack_id stack = stacks[level->next++];
        struct box box = {stack, (uint32_t)levels.count, level->start, sorter->totals[stack], self[stack]};
        level->start += box.total;
        if (box.total < minimum) {
            layout->complete = false;
            continue;
        }
        vector_push(&layout->boxes, box);
        vector_push(&levels, (struct level){stack, find_callees(sorter->profile, stacks, count, stack),
                                            box.start + box.self});
    }
}

static int compare_times(const void *left_item, const void *right_item, void *context)
{
    const struct row *rows = context;
    uint32_t left = *(const uint32_t *)left_item, right = *(const uint32_t *)right_item;
    return rows[left].time != rows[right].time ? COMPARE(rows[left].time, rows[right].time)
                                               : COMPARE(left, right);
}

struct chart {
    struct layout *layout;
    struct layout_request request;
    VECTOR(size_t) open; /* The boxes of the current stack, outermost first. */
    VECTOR(stack_id) path;
};

static struct box *innermost_box(const struct chart *chart)
{
    return &chart->layout->boxes.items[chart->open.items[chart->open.count - 1]];
}

/* Its callees are the last boxes, so a narrow box goes with one cut. */
static void close_box(struct chart *chart)
{
    struct layout *layout = chart->layout;
    struct box *box = innermost_box(chart);
    size_t position = chart->open.items[--chart->open.count];
    box->total = layout->total - box->start;
    if (box->total < chart->request.minimum) {
        layout->boxes.count = position;
        layout->complete = false;
    }
}

static void move_to_stack(struct chart *chart, const struct profile *profile, stack_id stack)
{
    /* Of two different stacks, the one with the higher id is never a caller of the other. */
    while (stack != innermost_box(chart)->stack) {
        if (stack > innermost_box(chart)->stack) {
            vector_push(&chart->path, stack);
            stack = profile_caller(profile, stack);
        } else {
            close_box(chart);
        }
    }
    while (chart->path.count) {
        struct box box = {.stack = chart->path.items[--chart->path.count],
                          .depth = (uint32_t)chart->open.count,
                          .start = chart->layout->total};
        vector_push(&chart->open, chart->layout->boxes.count);
        vector_push(&chart->layout->boxes, box);
    }
}

static void place_by_time(struct layout *layout, const struct profile *profile, struct layout_request request)
{
    SCOPED_FREE uint32_t *order = memory_allocate(profile->rows.count, sizeof(*order));
    for (uint32_t row = 0; row < profile->rows.count; row++)
        order[row] = row;
    qsort_r(order, profile->rows.count, sizeof(*order), compare_times, profile->rows.items);

    *layout = (struct layout){.complete = true};
    struct chart chart = {.layout = layout, .request = request};
    vector_push(&layout->boxes, (struct box){0});
    vector_push(&chart.open, 0);
    for (size_t i = 0; i < profile->rows.count; i++) {
        double value = profile_row_values(profile, order[i])[profile->default_value];
        if (!(value > 0))
            continue;
        move_to_stack(&chart, profile, profile->rows.items[order[i]].stack);
        innermost_box(&chart)->self += value;
        layout->total += value;
    }
    move_to_stack(&chart, profile, STACK_EMPTY);
    layout->boxes.items[0].total = layout->total;
    vector_deinit(&chart.open);
    vector_deinit(&chart.path);
}

void layout_init(struct layout *layout, const struct profile *profile, struct layout_request request)
{
    if (request.order == LAYOUT_BY_TIME) {
        place_by_time(layout, profile, request);
        return;
    }
    size_t count = profile->stacks.nodes.count;
    SCOPED_FREE double *own = request.totals ? NULL : profile_total_values(profile, profile->default_value);
    const double *totals = request.totals ? request.totals : own;
    *layout = (struct layout){.total = totals[STACK_EMPTY], .complete = true};

    /* A stack that is too small for a box still takes up its place among its caller's. */
    double minimum = request.minimum;
    SCOPED_VECTOR(stack_id) stacks = {0};
    for (stack_id stack = 1; stack < count; stack++)
        if (totals[stack] > 0 && totals[profile_caller(profile, stack)] >= minimum)
            vector_push(&stacks, stack);
    struct sorter sorter = {profile, totals, request.order};
    if (stacks.count)
        qsort_r(stacks.items, stacks.count, sizeof(stack_id), compare_stacks, &sorter);

    /* Few stacks of a large profile get a box, so most of these pages are never touched. */
    SCOPED_FREE double *self = memory_allocate(count, sizeof(*self));
    for (size_t row = 0; row < profile->rows.count; row++) {
        stack_id stack = profile->rows.items[row].stack;
        if (totals[stack] >= minimum)
            self[stack] += profile_row_values(profile, row)[profile->default_value];
    }
    place(layout, &sorter, self, stacks.items, stacks.count, minimum);
}

void layout_deinit(struct layout *layout)
{
    vector_deinit(&layout->boxes);
}

void reversed_profile_init(struct profile *reversed, const struct profile *from)
{
    *reversed = *from;
    stack_trie_init(&reversed->stacks);
    reversed->rows.items = NULL;
    reversed->rows.count = reversed->rows.capacity = 0;
    const struct stack_node *nodes = from->stacks.nodes.items;
    vector_for_each (row, &from->rows) {
        struct row copy = {STACK_EMPTY, row->labels, row->time};
        for (stack_id stack = row->stack; stack != STACK_EMPTY; stack = nodes[stack].parent)
            copy.stack = stack_trie_push(&reversed->stacks, copy.stack, nodes[stack].frame);
        vector_push(&reversed->rows, copy);
    }
}

void reversed_profile_deinit(struct profile *reversed)
{
    stack_trie_deinit(&reversed->stacks);
    vector_deinit(&reversed->rows);
}
