#include "lib/unwind/runtime/ruby/placement.h"

/* Removes the interpreter's frames from @first up to @end, but for those that will be replaced. */
static void fold(struct walk *walk, size_t first, size_t end)
{
    size_t kept = first;
    for (size_t i = first; i < walk->count; i++)
        if (i >= end || walk->frames[i].role != ROLE_INTERPRETER)
            walk->frames[kept++] = walk->frames[i];
    walk->count = kept;
}

/* The bytecode itself runs in a callee of vm_exec(), or in compiled code which that has called. */
static size_t find_executor(const struct walk *walk, size_t loop)
{
    for (size_t i = 0; i < loop; i++)
        if (walk->frames[i].role && walk->frames[i].is_generated)
            return i;
    return loop ? loop - 1 : 0;
}

/* A method of Ruby's own replaces its function. An extension's keeps it, and replaces its caller. */
static size_t find_host(const struct walk *walk, const struct ruby_native_function *native, size_t position,
                        size_t loop)
{
    for (; position < loop; position++) {
        const struct user_frame *frame = &walk->frames[position];
        if (!frame->module || frame->module->serial != native->module ||
            frame->address - native->code.start >= native->code.size)
            continue;
        position += !frame->role;
        return position < loop && walk->frames[position].role ? position : loop;
    }
    return loop;
}

/* Gives ROLE_LOOP to the hosts of C methods too. Returns the position after the outermost host. */
static size_t list_runs(struct splice *splice, struct walk *walk, const struct ruby_named_frame *frames,
                        size_t count)
{
    size_t position = 0, loop = walk_next_loop(walk, 0);
    bool has_ruby = false;
    for (const struct ruby_named_frame *frame = frames; frame < frames + count; frame++) {
        splice_add(splice, frame->frame);
        has_ruby |= !frame->is_in_c;
        size_t host = has_ruby ? loop : find_host(walk, &frame->native, position, loop);
        if (host == loop && !frame->is_entered_from_c)
            continue;
        splice_end_run(splice, 0);
        has_ruby = false;
        if (host == walk->count) {
            position = host;
            continue;
        }
        walk->frames[host].role = ROLE_LOOP;
        position = host + 1;
        loop = walk_next_loop(walk, position);
    }
    return position;
}

bool ruby_place_frames(struct splice *splice, struct walk *walk, const struct ruby_named_frame *frames,
                       size_t count, enum stack_end *end, enum stack_end cut)
{
    size_t loops = walk_count_loops(walk), entries = 0;
    for (size_t i = 0; i < count; i++)
        entries += frames[i].is_entered_from_c;
    bool is_rooted = *end == STACK_COMPLETE, is_cut = cut != STACK_COMPLETE;
    if (is_rooted && is_cut && loops <= entries)
        return false;
    /* C pushes a frame before it calls vm_exec(), and that pops it before it returns. */
    bool is_starting = is_rooted && !is_cut && entries == loops + 1 && frames->is_entered_from_c;
    bool is_returning = !is_cut && loops == entries + 1;
    if (!is_cut && !is_starting && !is_returning && (is_rooted ? loops != entries : loops > entries))
        return false;
    if (is_returning && entries) {
        size_t loop = walk_next_loop(walk, 0);
        walk->frames[loop].role = ROLE_INTERPRETER;
        fold(walk, find_executor(walk, loop), loop + 1);
    } else if (is_returning) {
        return true;
    }
    splice_begin(splice);
    size_t first_loop = walk_next_loop(walk, 0);
    size_t after_hosts = list_runs(splice, walk, frames + is_starting, count - is_starting);
    if (!splice->runs.count && !is_cut)
        return true;
    /* C may call C methods with no loop around them, as it does to start a thread or to load a file. */
    if (!is_cut)
        splice->runs.items[splice->runs.count - 1].end = splice->frames.count;
    size_t first_host = walk_next_loop(walk, 0);
    fold(walk,
         first_host == first_loop && first_loop < walk->count ? find_executor(walk, first_loop) : first_host,
         is_cut ? walk->count : after_hosts);
    return splice_apply(splice, walk, end, cut);
}
