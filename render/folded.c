/*
 * Folded text, sorted by the bytes of each stack. No line is built to be sorted: "f" and "f;" are
 * ranked once for each name, and a walk of the trie in that order meets the lines in theirs.
 */
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/profile/diff.h"
#include "render/describe.h"
#include "render/render.h"

/* Twice an id for its own line, and one more for the lines of its callees. */
typedef uint32_t entry_id;

struct folder {
    struct string_table names;
    struct stack_trie merged;
    const struct stack_trie *stacks; /* The profile's, or @merged if two frames print alike. */
    string_id *frame_names;          /* For the frames of @stacks. */
    bool short_names;
    size_t columns;
    double *values;
    uint32_t *ranks; /* For each name's two entries. */
    uint32_t *first; /* Where each stack's children start in @entries. */
    entry_id *entries;
};

static string_id intern_name(struct folder *folder, const struct profile *profile, const struct frame *frame,
                             struct sink *scratch)
{
    scratch->length = 0;
    SCOPED_FREE char *shortened = folder->short_names ? describe_name(profile, frame, true) : NULL;
    sink_printable(scratch, shortened ? shortened : profile_string(profile, frame->name));
    sink_string(scratch, describe_suffix(frame));
    for (size_t i = 0; i < scratch->length; i++)
        if (scratch->bytes[i] == ';')
            scratch->bytes[i] = ':';
    return string_table_intern(&folder->names, scratch->length ? scratch->bytes : "", scratch->length);
}

/* Returns the merged id of each of the profile's stacks, or NULL if they need no merging. */
static stack_id *name_stacks(struct folder *folder, const struct profile *profile)
{
    SCOPED(sink_deinit) struct sink scratch;
    sink_init_memory(&scratch);
    folder->frame_names = memory_allocate(profile->frames.count, sizeof(string_id));
    for (frame_id id = 1; id < profile->frames.count; id++)
        folder->frame_names[id] = intern_name(folder, profile, &profile->frames.items[id], &scratch);
    folder->stacks = &profile->stacks;
    if (folder->names.entries.count == profile->frames.count)
        return NULL;

    stack_id *merged = memory_allocate(profile->stacks.nodes.count, sizeof(*merged));
    for (stack_id stack = 1; stack < profile->stacks.nodes.count; stack++) {
        struct stack_node node = profile->stacks.nodes.items[stack];
        merged[stack] =
            stack_trie_push(&folder->merged, merged[node.parent], folder->frame_names[node.frame]);
    }
    for (string_id name = 0; name < folder->names.entries.count; name++)
        folder->frame_names[name] = name;
    folder->stacks = &folder->merged;
    return merged;
}

static int compare_names(const void *left_item, const void *right_item, void *context)
{
    const struct string_entry *names = context;
    entry_id left = *(const entry_id *)left_item, right = *(const entry_id *)right_item;
    const struct string_entry *left_name = &names[left / 2], *right_name = &names[right / 2];
    size_t shared = left_name->length < right_name->length ? left_name->length : right_name->length;
    int order = memcmp(left_name->text, right_name->text, shared);
    int left_next = shared < left_name->length ? (uint8_t)left_name->text[shared] : ';' * (int)(left % 2);
    int right_next = shared < right_name->length ? (uint8_t)right_name->text[shared] : ';' * (int)(right % 2);
    return order ? order : left_next - right_next;
}

static void rank_names(struct folder *folder)
{
    size_t count = folder->names.entries.count * 2;
    SCOPED_FREE entry_id *order = memory_allocate(count, sizeof(*order));
    for (entry_id entry = 0; entry < count; entry++)
        order[entry] = entry;
    qsort_r(order, count, sizeof(*order), compare_names, folder->names.entries.items);
    folder->ranks = memory_allocate(count, sizeof(uint32_t));
    for (uint32_t rank = 0; rank < count; rank++)
        folder->ranks[order[rank]] = rank;
}

static string_id entry_name(const struct folder *folder, entry_id entry)
{
    return folder->frame_names[folder->stacks->nodes.items[entry / 2].frame];
}

static int compare_entries(const void *left_item, const void *right_item, void *context)
{
    const struct folder *folder = context;
    entry_id left = *(const entry_id *)left_item, right = *(const entry_id *)right_item;
    return COMPARE(folder->ranks[entry_name(folder, left) * 2 + left % 2],
                   folder->ranks[entry_name(folder, right) * 2 + right % 2]);
}

static bool has_line(const struct folder *folder, stack_id stack)
{
    const double *values = folder->values + stack * folder->columns;
    return values[0] != 0 || values[folder->columns - 1] != 0;
}

/* A counting sort by parent, of the entries that lead to a line. */
static void list_entries(struct folder *folder)
{
    const struct stack_node *nodes = folder->stacks->nodes.items;
    stack_id count = (stack_id)folder->stacks->nodes.count;
    uint32_t *first = folder->first = memory_allocate((size_t)count + 1, sizeof(uint32_t));
    for (stack_id stack = count - 1; stack > STACK_EMPTY; stack--)
        first[nodes[stack].parent] += has_line(folder, stack) + (first[stack] > 0);
    for (stack_id stack = 0; stack < count; stack++)
        first[stack + 1] += first[stack];
    folder->entries = memory_allocate(first[count], sizeof(entry_id));
    for (stack_id stack = count - 1; stack > STACK_EMPTY; stack--) {
        if (has_line(folder, stack))
            folder->entries[--first[nodes[stack].parent]] = stack * 2;
        if (first[stack + 1] > first[stack])
            folder->entries[--first[nodes[stack].parent]] = stack * 2 + 1;
    }
    for (stack_id stack = 0; stack < count; stack++)
        if (first[stack + 1] - first[stack] > 1)
            qsort_r(folder->entries + first[stack], first[stack + 1] - first[stack], sizeof(entry_id),
                    compare_entries, folder);
}

/* Siblings lie far apart in memory. */
static inline void prefetch_stack(const struct folder *folder, stack_id stack)
{
    __builtin_prefetch(folder->stacks->nodes.items + stack);
    __builtin_prefetch(folder->first + stack);
    __builtin_prefetch(folder->values + stack * folder->columns);
}

static void write_lines(const struct folder *folder, struct sink *sink)
{
    struct level {
        uint32_t next, end;
        size_t prefix_length;
    };
    SCOPED_VECTOR(struct level) levels = {0};
    SCOPED(sink_deinit) struct sink line;
    sink_init_memory(&line);
    vector_push(&levels, (struct level){folder->first[0], folder->first[1], 0});
    while (levels.count) {
        struct level *level = &levels.items[levels.count - 1];
        if (level->next == level->end) {
            levels.count--;
            continue;
        }
        entry_id entry = folder->entries[level->next++];
        stack_id stack = entry / 2;
        if (level->next < level->end)
            prefetch_stack(folder, folder->entries[level->next] / 2);
        const struct string_entry *name = &folder->names.entries.items[entry_name(folder, entry)];
        line.length = level->prefix_length;
        sink_write(&line, name->text, name->length);
        if (entry % 2) {
            sink_byte(&line, ';');
            vector_push(&levels, (struct level){folder->first[stack], folder->first[stack + 1], line.length});
            continue;
        }
        sink_write(sink, line.bytes, line.length);
        for (size_t column = 0; column < folder->columns; column++) {
            sink_byte(sink, ' ');
            sink_number(sink, folder->values[stack * folder->columns + column]);
        }
        sink_byte(sink, '\n');
    }
}

void render_folded(const struct profile *profile, const struct drawing *drawing, struct sink *sink)
{
    struct folder folder = {.short_names = drawing->short_names, .columns = profile_is_diff(profile) ? 2 : 1};
    string_table_init(&folder.names);
    stack_trie_init(&folder.merged);
    SCOPED_FREE stack_id *merged = name_stacks(&folder, profile);

    size_t first_value = folder.columns == 2 ? DIFF_BEFORE : profile->default_value;
    folder.values = memory_allocate(folder.stacks->nodes.count, folder.columns * sizeof(double));
    for (size_t row = 0; row < profile->rows.count; row++) {
        stack_id stack = profile->rows.items[row].stack;
        double *sums = folder.values + (merged ? merged[stack] : stack) * folder.columns;
        for (size_t column = 0; column < folder.columns; column++)
            sums[column] += profile_row_values(profile, row)[first_value + column];
    }
    rank_names(&folder);
    list_entries(&folder);
    write_lines(&folder, sink);

    string_table_deinit(&folder.names);
    stack_trie_deinit(&folder.merged);
    free(folder.frame_names);
    free(folder.values);
    free(folder.ranks);
    free(folder.first);
    free(folder.entries);
}
