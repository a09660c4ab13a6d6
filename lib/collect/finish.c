#include "lib/collect/finish.h"

#include "lib/base/hash_map.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/collect/context.h"
#include "lib/collect/window.h"
#include "lib/profile/merge.h"
#include "lib/unwind/stack_end.h"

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
        struct stack_note note = stack_end_explain(marker->line);
        profile_add_note(finished, QUALITY_TRUNCATED, module, note.cause, note.remedy, counts[id]);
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
