/* The text output of a heap: what was allocated and not freed, by stack. */
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "render/describe.h"
#include "render/heading.h"
#include "render/render.h"
#include "render/table.h"

enum {
    SHORT_REPORT_STACKS = 3,
    SHORT_REPORT_FRAMES = 6,
    SHORT_REPORT_INLINED = 3,
};

struct leak {
    stack_id stack;
    double bytes, blocks;
};

static int find_value(const struct profile *profile, const char *name)
{
    for (size_t i = 0; i < profile->value_count; i++)
        if (text_equals(profile_string(profile, profile->value_types[i].name), name))
            return (int)i;
    return -1;
}

bool render_has_leaks(const struct profile *profile, int value)
{
    return value >= 0 && value == find_value(profile, "inuse_space") &&
           find_value(profile, "inuse_objects") >= 0;
}

static int compare_leaks(const void *left_item, const void *right_item)
{
    const struct leak *left = left_item, *right = right_item;
    return left->bytes != right->bytes ? COMPARE(right->bytes, left->bytes)
                                       : COMPARE(left->stack, right->stack);
}

static void write_size(struct leak leak, struct sink *sink)
{
    describe_amount(leak.bytes, sink);
    sink_string(sink, leak.bytes == 1 ? " byte in " : " bytes in ");
    describe_amount(leak.blocks, sink);
    sink_string(sink, leak.blocks == 1 ? " block" : " blocks");
}

/* Returns the frame to show after @stack. Rust and C++ inline so much that a short stack would end
 * before it left their libraries, so a long run of inlined frames keeps only its ends. */
static stack_id skip_inlined(const struct profile *profile, stack_id stack, struct sink *sink)
{
    stack_id outermost = stack, caller = stack;
    size_t run = 0;
    for (; caller && profile_leaf(profile, caller)->flags & FRAME_INLINED; run++) {
        outermost = caller;
        caller = profile_caller(profile, caller);
    }
    if (run <= SHORT_REPORT_INLINED)
        return profile_caller(profile, stack);
    sink_printf(sink, "    ... %zu inlined calls\n", run - 2);
    return outermost;
}

static void write_stack(const struct profile *profile, stack_id stack, size_t depth, bool short_names,
                        struct sink *sink)
{
    for (; stack && depth; depth--) {
        const struct frame *frame = profile_leaf(profile, stack);
        const char *origin = describe_origin(profile, frame);
        sink_string(sink, "    ");
        SCOPED_FREE char *name = describe_name(profile, frame, short_names);
        sink_printable(sink, name);
        if (*origin && !frame->line) {
            sink_string(sink, " (");
            sink_printable(sink, origin);
            sink_byte(sink, ')');
        }
        sink_byte(sink, '\n');
        stack = depth <= SHORT_REPORT_FRAMES ? skip_inlined(profile, stack, sink)
                                             : profile_caller(profile, stack);
    }
    if (stack)
        sink_string(sink, "    ...\n");
}

/* Returns how many stacks were beyond @limit. */
static size_t write_leaks(const struct profile *profile, size_t limit, size_t depth, bool short_names,
                          struct sink *sink)
{
    SCOPED_FREE double *bytes = profile_self_values(profile, profile->default_value);
    SCOPED_FREE double *blocks = profile_self_values(profile, (size_t)find_value(profile, "inuse_objects"));
    SCOPED_VECTOR(struct leak) leaks = {0};
    struct leak total = {0};
    for (stack_id stack = 1; stack < profile->stacks.nodes.count; stack++) {
        if (bytes[stack] == 0 && blocks[stack] == 0)
            continue;
        vector_push(&leaks, (struct leak){stack, bytes[stack], blocks[stack]});
        total.bytes += bytes[stack];
        total.blocks += blocks[stack];
    }
    vector_sort(&leaks, compare_leaks);
    bool is_estimate = leaks.count && *profile_attribute(profile, ATTRIBUTE_ESTIMATE);
    sink_printf(sink, "Allocated and not freed: %s", is_estimate ? "about " : "");
    write_size(total, sink);
    sink_byte(sink, '\n');
    SCOPED_FREE char *emptiness = heading_emptiness(profile);
    if (!leaks.count)
        sink_printf(sink, "%s.\n", emptiness);
    size_t count = table_limit(leaks.count, limit);
    for (size_t i = 0; i < count && i < leaks.count; i++) {
        sink_byte(sink, '\n');
        write_size(leaks.items[i], sink);
        sink_printf(sink, " (%.2f%%)\n", percent_of(leaks.items[i].bytes, total.bytes));
        write_stack(profile, leaks.items[i].stack, depth, short_names, sink);
    }
    return leaks.count - count;
}

void render_leaks(const struct profile *profile, const struct drawing *drawing, struct sink *sink)
{
    size_t rest = write_leaks(profile, drawing->limit, SIZE_MAX, drawing->short_names, sink);
    if (rest)
        sink_printf(sink, "\n%zu more stacks: --limit 0 lists them all\n", rest);
}

void render_short_leaks(const struct profile *profile, bool short_names, struct sink *sink)
{
    size_t rest = write_leaks(profile, SHORT_REPORT_STACKS, SHORT_REPORT_FRAMES, short_names, sink);
    if (rest)
        sink_printf(sink, "\n%zu more: smolder render profile.smol -o leaks.txt lists them all\n", rest);
    sink_byte(sink, '\n');
}
