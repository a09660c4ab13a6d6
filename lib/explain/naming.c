#include "lib/explain/naming.h"

#include "lib/base/text.h"

bool frame_is_function(const struct frame *frame)
{
    return frame->name && frame->kind != FRAME_LABEL && frame->kind != FRAME_MARKER;
}

bool function_starts_threads(const char *name)
{
    return text_starts_with(name, "__libc_start_") || text_equals(name, "_start") ||
           text_equals(name, "start_thread") || text_starts_with(name, "__clone") ||
           text_equals(name, "clone3");
}

stack_id nearest_named(const struct profile *profile, stack_id stack)
{
    for (; stack; stack = profile_caller(profile, stack)) {
        const struct frame *frame = profile_leaf(profile, stack);
        const char *name = profile_string(profile, frame->name);
        /* Imported frames have no flags. */
        bool is_nameless =
            (frame->flags & FRAME_NAMELESS) || strstr(name, "+0x") || text_equals(name, FRAME_NAME_UNKNOWN);
        if (frame_is_function(frame) && !is_nameless)
            return function_starts_threads(name) ? STACK_EMPTY : stack;
    }
    return STACK_EMPTY;
}

struct call_path call_path_of(const struct profile *profile, stack_id stack, stack_id call,
                              struct report *report)
{
    struct call_path path = {0};
    for (stack_id node = stack; node && profile_leaf(profile, node)->kind != FRAME_LABEL;
         node = profile_caller(profile, node))
        path.depth++;
    stack_id named = nearest_named(profile, call);
    path.named = report_keep(report, profile_string(profile, profile_leaf(profile, named)->name));
    path.calls = arena_allocate(&report->arena, path.depth * sizeof(*path.calls));
    for (size_t i = path.depth; i-- > 0; stack = profile_caller(profile, stack)) {
        path.calls[i] = report_keep(report, profile_string(profile, profile_leaf(profile, stack)->name));
        if (!path.user_depth && profile_leaf(profile, stack)->kind != FRAME_KERNEL)
            path.user_depth = i + 1;
        path.named_depth = stack == named ? i + 1 : path.named_depth;
    }
    return path;
}

bool comm_is_smolder(const char *comm)
{
    return text_equals(comm, "smolder") || text_equals(comm, "smolderd") ||
           text_equals(comm, "smolderd-broker") || text_equals(comm, "smolder-symbols");
}
