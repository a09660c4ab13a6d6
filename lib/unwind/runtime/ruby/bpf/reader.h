/* Lists the control frames of the running thread or fiber. */
#pragma once

#include "lib/unwind/runtime/ruby/bpf/types.h"

enum {
    RUBY_MAX_STEPS = 2 * RUBY_MAX_FRAMES, /* Some control frames are not listed. */
    RUBY_MAX_NESTING = 8,                 /* Of blocks in a method. */
};

/* In an environment's flags. */
enum {
    RUBY_KIND_MASK = 0x7fff0001,
    RUBY_KIND_METHOD = 0x11110001,
    RUBY_KIND_TOP = 0x44440001,
    RUBY_KIND_C_METHOD = 0x55550001,
    RUBY_KIND_C_BLOCK = 0x66660001,
    RUBY_KIND_DUMMY = 0x79990001,
    RUBY_FLAG_LOCAL = 0x02,
    RUBY_FLAG_FINISH = 0x20,
    RUBY_FLAG_BMETHOD = 0x40,
};

struct ruby_context {
    __u64 stack, stack_words, frame, handler;
};

struct ruby_control_frame {
    __u64 pc, stack_pointer, sequence, self, environment;
};

/* A pointer to it is the address of its @flags. */
struct ruby_environment {
    __u64 method, outer, flags;
};

struct ruby_scratch {
    struct ruby_capture capture;
    struct ruby_frame frames[RUBY_MAX_FRAMES];

    struct ruby_context context;
    struct ruby_control_frame control;
    struct ruby_environment environment;
    struct ruby_method_entry method;
    struct ruby_body body;
    struct ruby_object object;
    struct ruby_frame frame;
    __u64 tail[RUBY_STAMPED_WORDS];
    __u64 last_path, last_path_stamp;
};

_Static_assert(sizeof(struct ruby_scratch) <= READING_BYTES, "lower RUBY_MAX_FRAMES");

#define RUBY_READ(field, address) \
    walker_read(walker, &ruby_scratch_of(walker)->field, sizeof(ruby_scratch_of(walker)->field), address)

RUBY_INLINE struct ruby_scratch *ruby_scratch_of(const struct walker *walker)
{
    return (struct ruby_scratch *)walker->reading->words;
}

RUBY_INLINE const struct ruby_watch *ruby_watch_of(const struct walker *walker)
{
    return (const struct ruby_watch *)walker->reading->watch;
}

/* @string may also be a pair of paths, of which the first is the one that backtraces show. */
static __noinline __u32 ruby_stamp_text(struct walker *walker, __u64 seed, __u64 string)
{
    struct ruby_scratch *scratch = ruby_scratch_of(walker);
    const struct ruby_layout *layout = &ruby_watch_of(walker)->layout;
    RUBY_READ(object, string);
    if ((scratch->object.flags & RUBY_TYPE_MASK) == RUBY_ARRAY) {
        string = walker_word(walker, ruby_items_of(layout, &scratch->object, string).address);
        RUBY_READ(object, string);
    }
    struct ruby_span text = ruby_text_of(layout, &scratch->object, string);
    __u64 size = text.length;
    barrier_var(size);
    if (size > sizeof(scratch->tail))
        size = sizeof(scratch->tail);
    __builtin_memset(scratch->tail, 0, sizeof(scratch->tail));
    if (!walker_read(walker, scratch->tail, (__u32)size, text.address + text.length - size))
        return ruby_unread_text_stamp(seed, text);
    return ruby_text_stamp(seed, text.length, scratch->tail);
}

/* A singleton class has no name, and goes by that of its object. */
RUBY_INLINE __u64 ruby_class_identity(const struct walker *walker, const struct ruby_layout *layout,
                                      __u64 class_object)
{
    __u64 identity = walker_word(walker, class_object + layout->class_identity);
    if (identity || !layout->attached_object || !(walker_word(walker, class_object) & layout->singleton_flag))
        return identity;
    return walker_word(walker,
                       walker_word(walker, class_object + layout->attached_object) + layout->class_identity);
}

/* A block's method is in an environment further out. It is wrapped once the method has set $~ or $_. */
static __noinline bool ruby_note_method(struct walker *walker)
{
    struct ruby_scratch *scratch = ruby_scratch_of(walker);
    for (int level = 0; level < RUBY_MAX_NESTING; level++) {
        if (!scratch->environment.method || !RUBY_READ(method, scratch->environment.method))
            scratch->method.flags = 0;
        if ((scratch->method.flags & RUBY_INTERNAL_MASK) == RUBY_SPECIAL_VARIABLES) {
            scratch->environment.method = scratch->method.defined_class;
            continue;
        }
        if ((scratch->method.flags & RUBY_INTERNAL_MASK) == RUBY_METHOD_ENTRY)
            break;
        if (scratch->environment.flags & RUBY_FLAG_LOCAL ||
            !RUBY_READ(environment,
                       (scratch->environment.outer & ~3ULL) - offsetof(struct ruby_environment, flags)))
            return false;
    }
    if ((scratch->method.flags & RUBY_INTERNAL_MASK) != RUBY_METHOD_ENTRY)
        return false;
    scratch->frame.method = scratch->environment.method;
    scratch->frame.method_stamp = ruby_method_stamp(
        &scratch->method, ruby_class_identity(walker, &ruby_watch_of(walker)->layout, scratch->method.owner));
    return true;
}

RUBY_INLINE bool ruby_note_code(struct walker *walker)
{
    struct ruby_scratch *scratch = ruby_scratch_of(walker);
    if (!RUBY_READ(object, scratch->control.sequence) ||
        (scratch->object.flags & RUBY_INTERNAL_MASK) != RUBY_SEQUENCE)
        return false;
    scratch->frame.body = scratch->object.length; /* The third word. */
    if (!RUBY_READ(body, scratch->frame.body))
        return false;
    /* YJIT leaves whatever was there before, until it has a reason to write it. */
    __u64 position = (scratch->control.pc - scratch->body.code) / sizeof(__u64);
    if (position <= scratch->body.size && position < 1 << RUBY_POSITION_BITS)
        scratch->frame.position = position & ((1 << RUBY_POSITION_BITS) - 1);
    scratch->frame.code_stamp = ruby_stamp_text(walker, ruby_body_seed(&scratch->body), scratch->body.label);
    if (scratch->body.path != scratch->last_path) {
        scratch->last_path = scratch->body.path;
        scratch->last_path_stamp = ruby_stamp_text(walker, 0, scratch->body.path);
    }
    scratch->frame.path_stamp = (__u32)scratch->last_path_stamp;
    return true;
}

RUBY_INLINE long ruby_end(struct ruby_scratch *scratch, enum ruby_outcome outcome)
{
    scratch->capture.outcome = outcome;
    return STOP;
}

static long ruby_step(__u32 index, struct walker *walker)
{
    struct ruby_scratch *scratch = ruby_scratch_of(walker);
    __u64 address = scratch->context.frame + (__u64)index * ruby_watch_of(walker)->layout.frame_size;
    __u64 end = scratch->context.stack + scratch->context.stack_words * sizeof(__u64);
    if (address >= end)
        return ruby_end(scratch, address == end ? RUBY_WHOLE : RUBY_BROKEN);
    if (!RUBY_READ(control, address) ||
        !RUBY_READ(environment, scratch->control.environment - offsetof(struct ruby_environment, flags)))
        return ruby_end(scratch, RUBY_BROKEN);
    __u64 flags = scratch->environment.flags, kind = flags & RUBY_KIND_MASK;
    /* The last is how an extension's Init function is called. */
    if (kind == RUBY_KIND_DUMMY || kind == RUBY_KIND_C_BLOCK ||
        (kind == RUBY_KIND_TOP && !scratch->control.pc))
        return GO_ON;
    __builtin_memset(&scratch->frame, 0, sizeof(scratch->frame));
    if (kind == RUBY_KIND_C_METHOD) {
        scratch->frame.flags = RUBY_IN_C;
    } else {
        scratch->frame.flags = (flags & RUBY_FLAG_FINISH ? RUBY_ENTERED_FROM_C : 0) |
                               (flags & RUBY_FLAG_BMETHOD ? RUBY_BLOCK_AS_METHOD : 0);
        if (!(kind & 1) || kind < RUBY_KIND_METHOD || !ruby_note_code(walker))
            return ruby_end(scratch, RUBY_BROKEN);
    }
    ruby_note_method(walker);
    __u64 count = scratch->capture.count;
    barrier_var(count);
    if (count >= RUBY_MAX_FRAMES)
        return ruby_end(scratch, RUBY_CUT);
    scratch->frames[count] = scratch->frame;
    scratch->capture.count++;
    return GO_ON;
}

static inline __u32 ruby_read(struct walker *walker)
{
    struct ruby_scratch *scratch = ruby_scratch_of(walker);
    const struct ruby_watch *watch = ruby_watch_of(walker);
    __u64 context = walker_word(walker, thread_local_address(walker, &watch->context));
    if (!context || !RUBY_READ(context, context))
        return 0;
    scratch->capture =
        (struct ruby_capture){RUBY_READER_TAG, watch->loop, scratch->context.handler, RUBY_CUT, 0};
    scratch->last_path = 0;
    walker_loop(walker, RUBY_MAX_STEPS, ruby_step);
    return (__u32)(sizeof(scratch->capture) + scratch->capture.count * sizeof(struct ruby_frame));
}
