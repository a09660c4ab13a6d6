#include "lib/profile/diff_roots.h"

#include "lib/base/scope.h"
#include "lib/base/text.h"

/* The names that each side has at one level of its stacks. */
struct level {
    struct string_table before, after;
};

static void level_deinit(struct level *level)
{
    string_table_deinit(&level->before);
    string_table_deinit(&level->after);
}

static bool is_label(const struct profile *profile, const struct frame *frame, const char *key)
{
    return frame->kind == FRAME_LABEL && text_equals(profile_string(profile, frame->file), key);
}

static bool is_at_depth(const struct profile *profile, stack_id stack, int depth)
{
    for (; depth && stack; depth--)
        stack = profile_caller(profile, stack);
    return !depth && !stack;
}

/* Lists the roots of the label @key, or if that is NULL, the frames at @depth. */
static void list_names(struct string_table *names, const struct profile *profile, const char *key, int depth)
{
    string_table_init(names);
    for (stack_id stack = 1; stack < profile->stacks.nodes.count; stack++) {
        const struct frame *frame = profile_leaf(profile, stack);
        const char *name = profile_string(profile, frame->name);
        if (key ? is_label(profile, frame, key) : is_at_depth(profile, stack, depth))
            string_table_intern(names, name, strlen(name));
    }
}

static void level_init(struct level *level, const struct profile *before, const struct profile *after,
                       const char *key, int depth)
{
    list_names(&level->before, before, key, depth);
    list_names(&level->after, after, key, depth);
}

static bool is_shared(const struct level *level)
{
    for (string_id name = 1; name < level->before.entries.count; name++)
        if (string_table_find(&level->after, level->before.entries.items[name].text))
            return true;
    return false;
}

static char *describe_names(const struct string_table *names)
{
    size_t others = names->entries.count - 2;
    const char *first = names->entries.items[1].text;
    return others ? string_format("%s and %zu more", first, others) : string_copy(first);
}

static void join_unless_shared(struct joined_roots *roots, const struct level *level, const char *key)
{
    if (level->before.entries.count < 2 || level->after.entries.count < 2 || is_shared(level))
        return;
    SCOPED_FREE char *before = describe_names(&level->before);
    SCOPED_FREE char *after = describe_names(&level->after);
    vector_push(roots, (struct joined_root){key, string_format("%s → %s", before, after)});
}

void joined_roots_add_labels(struct joined_roots *roots, const struct profile *before,
                             const struct profile *after)
{
    SCOPED_FREE bool *tried = memory_allocate(after->strings.entries.count, sizeof(bool));
    vector_for_each (frame, &after->frames) {
        if (frame->kind != FRAME_LABEL || tried[frame->file])
            continue;
        tried[frame->file] = true;
        const char *key = profile_string(after, frame->file);
        SCOPED(level_deinit) struct level level;
        level_init(&level, before, after, key, 0);
        join_unless_shared(roots, &level, key);
    }
}

void joined_roots_add_outermost(struct joined_roots *roots, const struct profile *before,
                                const struct profile *after)
{
    if (roots->count)
        return;
    SCOPED(level_deinit) struct level outermost;
    SCOPED(level_deinit) struct level callees;
    level_init(&outermost, before, after, NULL, 1);
    level_init(&callees, before, after, NULL, 2);
    if (is_shared(&callees))
        join_unless_shared(roots, &outermost, NULL);
}

void joined_roots_apply(const struct joined_roots *roots, struct profile_copier *copier)
{
    const struct profile *from = copier->from;
    vector_for_each (root, roots) {
        struct frame frame = {.name = profile_intern(copier->to, root->name), .kind = FRAME_LABEL};
        frame.file = profile_intern(copier->to, root->key);
        frame_id joined = profile_add_frame(copier->to, &frame);
        for (frame_id id = 1; root->key && id < from->frames.count; id++)
            if (is_label(from, &from->frames.items[id], root->key))
                copier->frames[id] = joined;
        for (stack_id stack = 1; !root->key && stack < from->stacks.nodes.count; stack++)
            if (is_at_depth(from, stack, 1))
                copier->stacks[stack] = stack_trie_push(&copier->to->stacks, STACK_EMPTY, joined);
    }
}

void joined_roots_deinit(struct joined_roots *roots)
{
    vector_for_each (root, roots)
        free(root->name);
    vector_deinit(roots);
}
