#include "lib/collect/finish.h"

#include "lib/base/hash_map.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/collect/context.h"
#include "lib/collect/window.h"
#include "lib/profile/merge.h"
#include "lib/unwind/unwinder.h"

static const struct {
    const char *cause, *remedy;
} explanations[STACK_END_COUNT] = {
    [STACK_TOO_DEEP] = {"the stack has more than 4,096 frames", "Look for runaway recursion."},
    [STACK_LARGER_THAN_COPY] = {"the stack is larger than the 64 KiB that the kernel copies",
                                "Build with -fno-omit-frame-pointer, which carries on for up to 127 frames."},
    [STACK_NOT_COPIED] = {"the kernel's copy of the stack stopped at a page that is not in memory",
                          "A few are normal. If a large buffer on the stack causes many, build with "
                          "-fno-omit-frame-pointer."},
    [STACK_NO_UNWIND_ENTRY] = {"code has neither unwind tables nor frame pointers",
                               "Build it with -fasynchronous-unwind-tables or -fno-omit-frame-pointer."},
    [STACK_NO_FRAME_POINTER] = {"the chain of frame pointers broke off",
                                "Leave out --call-graph fp, or build with -fno-omit-frame-pointer."},
    [STACK_GENERATED_CODE] = {"generated code keeps no frame pointers",
                              "Turn on frame pointers in the runtime that generated it. Java and LuaJIT need "
                              "none, unless they exit before they can be read."},
    [STACK_NO_FILE] =
        {"its file could not be read",
         "It was deleted, damaged or out of reach. Run with sudo, and keep binaries until the end."},
    [STACK_FILE_STALLED] = {MODULE_STALLED_CAUSE, MODULE_STALLED_REMEDY},
    [STACK_NO_DESCRIPTORS] = {MODULE_NO_DESCRIPTORS_CAUSE, MODULE_NO_DESCRIPTORS_REMEDY},
    [STACK_MAPPINGS_UNKNOWN] = {"the process's mappings were not known, and could not be read in time",
                                "This passes within seconds of a loss, unless the process is stuck."},
    [STACK_INVALID] = {"the stack led outside known code",
                       "Coroutines and hand-written assembly need correct unwind tables."},
    [STACK_GO_BEHIND_C] = {"C code without frame pointers hides which Go code called it",
                           "Build it with CGO_CFLAGS='-O2 -fno-omit-frame-pointer'."},
    [STACK_GO_TOO_DEEP] = {"a goroutine has more frames than the kernel follows",
                           "Raise the limit: sudo sysctl kernel.perf_event_max_stack=512"},
    [STACK_32_BIT] = {"32-bit stacks are not walked", "Use a 64-bit build."},
    [STACK_KERNEL_TOO_DEEP] = {"the kernel stack is deeper than kernel.perf_event_max_stack",
                               "Raise it: sudo sysctl kernel.perf_event_max_stack=512"},
    [STACK_RUNTIME_UNPORTED] = {"this runtime's frames are walked only on x86-64",
                                "Record with its own profiler, and give the result to smolder render."},
    [STACK_LUA_TOO_DEEP] = {"the stack has more than 1,024 Lua frames", "Look for runaway recursion."},
    [STACK_RUNTIME_FRAME] = {"a frame of a managed runtime could not be followed",
                             "A few are normal, where it was building a frame or replacing code."},
};

DEFINE_HASH_MAP(labels_map, labels_id)

struct finisher {
    struct profile_copier copier;
    struct labels_map labels; /* By the original labels and the context. */
    VECTOR(frame_id) kernel_frames;
};

static labels_id label_context(struct finisher *finisher, labels_id original, struct context context)
{
    labels_id *cached =
        labels_map_put(&finisher->labels, (uint64_t)original << 16 | context.kind << 8 | context.softirq);
    if (*cached)
        return *cached;
    struct profile *profile = finisher->copier.to;
    struct label labels[PROFILE_MAX_LABELS + 2] = {
        {profile_intern(profile, "context"), profile_intern(profile, context_name(context))},
        {profile_intern(profile, "softirq"), profile_intern(profile, context_softirq_name(context))},
    };
    size_t count;
    const struct label *others =
        profile_labels(profile, profile_copy_labels(&finisher->copier, original), &count);
    for (size_t i = 0; i < count; i++)
        labels[2 + i] = others[i];
    return *cached = profile_add_labels(profile, labels, count + 2);
}

static stack_id copy_kernel_part(struct finisher *finisher, stack_id stack)
{
    const struct profile *named = finisher->copier.from;
    for (; stack && profile_leaf(named, stack)->kind == FRAME_KERNEL; stack = profile_caller(named, stack))
        vector_push(&finisher->kernel_frames, named->stacks.nodes.items[stack].frame);
    stack_id copy = STACK_EMPTY;
    while (finisher->kernel_frames.count) {
        frame_id frame = finisher->kernel_frames.items[--finisher->kernel_frames.count];
        copy =
            stack_trie_push(&finisher->copier.to->stacks, copy, profile_copy_frame(&finisher->copier, frame));
    }
    return copy;
}

static bool is_truncation(const struct frame *frame)
{
    return frame->kind == FRAME_MARKER && frame->line > STACK_COMPLETE && frame->line < STACK_END_COUNT;
}

/* Returns, for each stack, the marker at its root or 0. */
static frame_id *find_truncations(const struct profile *named)
{
    frame_id *markers = memory_allocate(named->stacks.nodes.count, sizeof(*markers));
    for (stack_id stack = 1; stack < named->stacks.nodes.count; stack++) {
        struct stack_node node = named->stacks.nodes.items[stack];
        markers[stack] = is_truncation(&named->frames.items[node.frame]) ? node.frame : markers[node.parent];
    }
    return markers;
}

static void note_truncations(const struct profile *named, const uint64_t *counts, struct profile *finished)
{
    for (frame_id id = 1; id < named->frames.count; id++) {
        const struct frame *marker = &named->frames.items[id];
        if (!counts[id])
            continue;
        const char *module = path_basename(profile_string(named, named->modules.items[marker->module].path));
        finished->quality[QUALITY_TRUNCATED] += counts[id];
        profile_add_note(finished, QUALITY_TRUNCATED, module, explanations[marker->line].cause,
                         explanations[marker->line].remedy, counts[id]);
    }
}

void profile_finish(const struct profile *named, struct profile *finished)
{
    profile_merge_header(finished, named);
    size_t samples = (size_t)profile_add_value_type(finished, VALUE_SAMPLES, "count");
    if (samples)
        finished->value_count = samples;
    struct finisher finisher = {0};
    profile_copier_init(&finisher.copier, finished, named);
    for (frame_id id = 1; id < named->frames.count; id++)
        if (is_truncation(&named->frames.items[id]))
            finisher.copier.frames[id] =
                profile_add_named_frame(finished, FRAME_MARKER, FRAME_NAME_TRUNCATED);

    SCOPED_FREE struct context *contexts = context_classify(named);
    SCOPED_FREE frame_id *markers = find_truncations(named);
    SCOPED_FREE uint64_t *truncated = memory_allocate(named->frames.count, sizeof(*truncated));
    double busy_time = 0;
    for (size_t i = 0; i < named->rows.count; i++) {
        struct row row = named->rows.items[i];
        struct context context = contexts[row.stack];
        frame_id marker = markers[row.stack];
        /* The registers are then those of a program that is no more, and the kernel part is the whole stack.
         */
        if (marker && context.user_stack_gone && named->frames.items[marker].line != STACK_KERNEL_TOO_DEEP) {
            row.stack = copy_kernel_part(&finisher, row.stack);
        } else {
            row.stack = profile_copy_stack(&finisher.copier, row.stack);
            truncated[marker] += (uint64_t)profile_row_values(named, i)[samples];
        }
        if (context.kind != CONTEXT_IDLE && named->audit.sampled)
            busy_time += profile_row_values(named, i)[samples + 1];
        row.labels = label_context(&finisher, row.labels, context);
        profile_add_row(finished, row, profile_row_values(named, i));
    }
    note_truncations(named, truncated, finished);
    /* Only names tell an idle CPU's interrupts from its idling. */
    finished->audit.sampled = (uint64_t)busy_time;

    profile_copier_deinit(&finisher.copier);
    labels_map_deinit(&finisher.labels);
    vector_deinit(&finisher.kernel_frames);
}
