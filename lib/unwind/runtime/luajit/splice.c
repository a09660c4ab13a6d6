#include "lib/unwind/runtime/luajit/splice.h"

#define UNREAD_FUNCTION "[unknown Lua function]"

struct splicer {
    struct walk *walk;
    const struct lua_labels *labels;
    size_t position;
    bool has_replaced, has_unread;
};

/* Each is the callee of the one before, and the first takes over the VM's own frame. */
static void add_function(struct splicer *splicer, const struct lua_frame *function)
{
    const char *label = lua_labels_find(splicer->labels, function);
    struct user_frame frame = {.is_generated = true, .name = label ? label : UNREAD_FUNCTION};
    splicer->has_unread |= !label;
    if (splicer->has_replaced)
        walk_insert_frame(splicer->walk, splicer->position, frame);
    else
        splicer->walk->frames[splicer->position] = frame;
    splicer->has_replaced = true;
}

/*
 * Between two snapshots, a trace may leave some inlined calls and enter others, with no mark of
 * where. Only the calls that both snapshots are in are certain.
 */
static void add_inlined(struct splicer *splicer, const struct lua_capture *capture)
{
    const struct lua_frame *before = capture->frames + capture->stack_count + capture->before_count;
    const struct lua_frame *after = before + capture->after_count;
    if (!capture->before_count || !capture->after_count || before[-1].prototype != after[-1].prototype)
        return;
    /* Otherwise the trace has made a tail call, or it is returning and the stack is ahead of it. */
    if (before[-1].prototype != capture->frames[0].prototype) {
        if (!capture->is_tail_called || !before[-1].prototype)
            return;
        splicer->has_replaced = false;
        add_function(splicer, &before[-1]);
    }
    for (size_t depth = 2; depth <= capture->before_count && depth <= capture->after_count; depth++) {
        const struct lua_frame *one = before - depth, *other = after - depth;
        if (one->prototype != other->prototype || one->place != other->place)
            return;
        if (one->prototype)
            add_function(splicer, one);
    }
}

static uint64_t c_frame_of(const struct walk *walk, const struct lua_frame *function)
{
    return walk->stack.address + function->place;
}

/* Returns how many of the capture's functions belong to @vm_frames, or SIZE_MAX if one falls between. */
static size_t count_matches(const struct walk *walk, const struct lua_vm_frame *vm_frames, size_t count,
                            const struct lua_capture *capture)
{
    size_t matched = 0;
    for (size_t i = 0; i < count && matched < capture->stack_count; i++) {
        if (c_frame_of(walk, &capture->frames[matched]) < vm_frames[i].c_frame)
            return SIZE_MAX;
        while (matched < capture->stack_count &&
               c_frame_of(walk, &capture->frames[matched]) == vm_frames[i].c_frame)
            matched++;
    }
    return matched;
}

enum lua_splice lua_splice(struct walk *walk, const struct lua_vm_frame *vm_frames, size_t count,
                           const struct lua_capture *capture, const struct lua_labels *labels)
{
    size_t left = count_matches(walk, vm_frames, count, capture);
    if (left == SIZE_MAX || (!left && capture->stack_count))
        return LUA_MISMATCHED;
    bool is_cut = capture->outcome == LUA_CUT && left == capture->stack_count;
    struct splicer splicer = {.walk = walk, .labels = labels};
    /* From the outside in, so that the positions still to come hold. */
    for (size_t i = count; left && i-- > 0;) {
        splicer.position = vm_frames[i].position;
        splicer.has_replaced = false;
        if (is_cut && c_frame_of(walk, &capture->frames[left - 1]) == vm_frames[i].c_frame) {
            walk->count = splicer.position + 1;
            is_cut = false;
        }
        while (left && c_frame_of(walk, &capture->frames[left - 1]) == vm_frames[i].c_frame)
            add_function(&splicer, &capture->frames[--left]);
        if (!left)
            add_inlined(&splicer, capture);
    }
    return splicer.has_unread ? LUA_SPLICED_WITH_UNREAD : LUA_SPLICED;
}
