/*
 * Notes which PHP functions a process is in. It copies their names too, since the end of a request frees
 * them, and the next puts others at the same addresses.
 */
#pragma once

#include "lib/unwind/runtime/php/bpf/types.h"

enum {
    PHP_MOST_STEPS = 1024,
    PHP_KNOWN_TEXTS = 128,
    PHP_FUNCTION_BYTES = 184,
    PHP_LONGEST_STRING = 1 << 16,

    PHP_BUILT_IN_FUNCTION = 1,
    PHP_USER_FUNCTION = 2,
    PHP_EVALUATED_CODE = 4,
    PHP_CALL_TOP = 1 << 17,
    PHP_ACC_TRAMPOLINE = 1 << 18,

    PHP_CLASS_NAME = 8,
    PHP_OPLINE_BYTES = 32,
    PHP_OPLINE_LINE = 24,
    PHP_GENERATOR_CALL = 56,
    PHP_GENERATOR_DELEGATE = 152,
    PHP_GENERATOR_PLACEHOLDER = 184,
};

/* The start of a zend_execute_data. */
struct php_call {
    __u64 opline, pending, result, function, object;
    __u32 info, argument_count;
    __u64 previous;
};

union php_function {
    struct {
        __u8 type, argument_flags[3];
        __u32 flags;
        __u64 name, scope;
    };
    __u8 bytes[PHP_FUNCTION_BYTES];
};

struct php_scratch {
    union {
        struct php_capture capture;
        __u8 bytes[PHP_CAPTURE_BYTES + sizeof(struct php_text) + PHP_LONGEST_TEXT + 1];
    };
    __u64 used, next;
    __u64 generator; /* The next in a chain of "yield from", or 0. */
    __u64 is_innermost, is_rooted, has_failed;
    struct php_call call;
    union php_function function;
    struct php_string string;
    struct php_frame frame;
    __u64 text_addresses[PHP_KNOWN_TEXTS];
    __u16 text_offsets[PHP_KNOWN_TEXTS] __attribute__((aligned(8)));
};

_Static_assert(sizeof(struct php_scratch) <= READING_BYTES, "the scratch space is too small");

static __always_inline struct php_scratch *php_scratch_of(const struct walker *walker)
{
    return (struct php_scratch *)walker->reading->words;
}

static __always_inline const struct php_watch *php_watch_of(const struct walker *walker)
{
    return (const struct php_watch *)walker->reading->watch;
}

/* Returns the offset of its copy. Without room it gives 0, and leaves @used beyond the limit. */
static __noinline __u16 php_copy_text(struct walker *walker, __u64 address)
{
    struct php_scratch *scratch = php_scratch_of(walker);
    __u64 slot = (address * 0x9e3779b97f4a7c15) >> 57, at = scratch->used;
    if (!address || at > PHP_CAPTURE_BYTES)
        return 0;
    if (scratch->text_offsets[slot] && scratch->text_addresses[slot] == address)
        return scratch->text_offsets[slot];
    struct php_text *text = (struct php_text *)(scratch->bytes + at);
    bool is_read = walker_read(walker, &scratch->string, sizeof(scratch->string), address);
    __u64 length = scratch->string.length;
    if (is_read && ((scratch->string.type & PHP_TYPE_MASK) != PHP_TYPE_STRING || length > PHP_LONGEST_STRING))
        scratch->has_failed = true;
    if (length > PHP_LONGEST_TEXT)
        length = PHP_LONGEST_TEXT;
    barrier_var(length);
    length &= PHP_LONGEST_TEXT;
    text->length = (__u32)length;
    text->is_absent = false;
    *(__u64 *)(text->bytes + (length & ~7ULL)) = 0; /* Or the padding would hold some of an earlier sample. */
    if (!is_read || !walker_read(walker, text->bytes, (__u32)length, address + sizeof(scratch->string))) {
        text->length = sizeof(address);
        text->is_absent = true;
        __builtin_memcpy(text->bytes, &address, sizeof(address));
    }
    scratch->used += sizeof(*text) + ((text->length + 7) & ~7U);
    scratch->text_addresses[slot] = address;
    return scratch->text_offsets[slot] = (__u16)at;
}

static __always_inline __u64 php_field(const struct php_scratch *scratch, __u64 offset)
{
    __u64 index = offset / sizeof(__u64);
    barrier_var(index);
    return index < PHP_FUNCTION_BYTES / sizeof(__u64) ? ((const __u64 *)scratch->function.bytes)[index] : 0;
}

/* The innermost frame saves its position only before an instruction that can fail. */
static __noinline void php_find_line(struct walker *walker, __u64 call)
{
    struct php_scratch *scratch = php_scratch_of(walker);
    const struct php_layout *layout = &php_watch_of(walker)->layout;
    __u32 count = (__u32)(php_field(scratch, layout->opline_count) >> (layout->opline_count & 4) * 8);
    __u64 first = php_field(scratch, layout->oplines), size = (__u64)count * PHP_OPLINE_BYTES;
    __u64 opline = scratch->call.opline, running = walker->reading->registers[PHP_OPLINE_REGISTER];
    if (scratch->is_innermost) {
        if (walker->reading->registers[PHP_FRAME_REGISTER] == call && running - first < size)
            opline = running;
        scratch->capture.top_opline = (__u32)opline;
    }
    if (opline - first < size && (opline - first) % PHP_OPLINE_BYTES == 0)
        walker_read(walker, &scratch->frame.line, sizeof(scratch->frame.line), opline + PHP_OPLINE_LINE);
}

/* Fills in the frame for the call that has been read from @address. */
static __always_inline void php_describe(struct walker *walker, __u64 address)
{
    struct php_scratch *scratch = php_scratch_of(walker);
    union php_function *function = &scratch->function;
    struct php_frame *frame = &scratch->frame;
    __u64 file = php_watch_of(walker)->layout.file;
    /* A short record may end its mapping. */
    if (!walker_read(walker, function, sizeof(*function), scratch->call.function) &&
        (!walker_read(walker, function, 3 * sizeof(__u64), scratch->call.function) ||
         function->type != PHP_BUILT_IN_FUNCTION)) {
        scratch->has_failed = true;
        return;
    }
    if (function->type == PHP_BUILT_IN_FUNCTION)
        frame->flags |= function->name ? PHP_IS_BUILT_IN : PHP_IS_FIBER_BASE | PHP_IS_HIDDEN;
    else if (function->type != PHP_USER_FUNCTION && function->type != PHP_EVALUATED_CODE)
        scratch->has_failed = true;
    else if (scratch->call.info & PHP_CALL_TOP && !(frame->flags & PHP_IS_DELEGATING))
        frame->flags |= PHP_IS_CALLED_FROM_C;
    /* It stands in for __call() or __invoke(), and gives up its name while it is still on the stack. */
    if (function->flags & PHP_ACC_TRAMPOLINE)
        frame->flags |= PHP_IS_HIDDEN;
    if (frame->flags & PHP_IS_HIDDEN || scratch->has_failed)
        return;
    frame->name = php_copy_text(walker, function->name);
    if (function->name && function->scope) {
        __u64 name = walker_word(walker, function->scope + PHP_CLASS_NAME);
        scratch->has_failed |= !name;
        frame->scope = php_copy_text(walker, name);
    }
    if (frame->flags & PHP_IS_BUILT_IN)
        return;
    frame->file = php_copy_text(walker, php_field(scratch, file));
    frame->first_line = (__u32)php_field(scratch, file + sizeof(__u64));
    php_find_line(walker, address);
}

/* Returns the call of the next generator that has delegated. The last of the chain is the running one. */
static __always_inline __u64 php_next_delegating(struct walker *walker)
{
    struct php_scratch *scratch = php_scratch_of(walker);
    __u64 generator = scratch->generator;
    if (!generator)
        return 0;
    scratch->generator = walker_word(walker, generator + PHP_GENERATOR_DELEGATE);
    return scratch->generator ? walker_word(walker, generator + PHP_GENERATOR_CALL) : 0;
}

static long php_step(__u32 index, struct walker *walker)
{
    struct php_scratch *scratch = php_scratch_of(walker);
    __u64 delegating = php_next_delegating(walker), address = delegating ? delegating : scratch->next;
    (void)index;
    if (!address) {
        scratch->has_failed = !scratch->is_rooted;
        scratch->capture.outcome = PHP_WHOLE;
        return STOP;
    }
    if (!walker_read(walker, &scratch->call, sizeof(scratch->call), address)) {
        scratch->has_failed = true;
        return STOP;
    }
    if (!delegating) {
        scratch->next = scratch->call.previous;
        scratch->is_rooted = scratch->call.info & PHP_CALL_TOP || !scratch->call.function;
    }
    if (!scratch->call.function) {
        if (!delegating && scratch->call.object + PHP_GENERATOR_PLACEHOLDER == address)
            scratch->generator = scratch->call.object;
        return GO_ON;
    }
    __u64 at = scratch->used;
    scratch->frame = (struct php_frame){.flags = delegating ? PHP_IS_DELEGATING : 0};
    scratch->used += sizeof(scratch->frame);
    php_describe(walker, address);
    scratch->is_innermost = false;
    barrier_var(at);
    if (scratch->has_failed || scratch->used > PHP_CAPTURE_BYTES || at > PHP_CAPTURE_BYTES) {
        scratch->used = at;
        return STOP;
    }
    scratch->frame.size = (__u32)(scratch->used - at);
    *(struct php_frame *)(scratch->bytes + at) = scratch->frame;
    return GO_ON;
}

static __u32 php_read(struct walker *walker)
{
    struct php_scratch *scratch = php_scratch_of(walker);
    const struct php_watch *watch = php_watch_of(walker);
    if (!walker_read(walker, &scratch->next, sizeof(scratch->next),
                     watch->globals + watch->layout.current_frame))
        return 0;
    scratch->capture = (struct php_capture){PHP_READER_TAG, watch->globals, PHP_CUT, 0};
    scratch->used = sizeof(scratch->capture);
    scratch->generator = 0;
    scratch->is_innermost = scratch->is_rooted = true;
    scratch->has_failed = false;
    __builtin_memset(scratch->text_offsets, 0, sizeof(scratch->text_offsets));
    walker_loop(walker, PHP_MOST_STEPS, php_step);
    if (!scratch->has_failed)
        return (__u32)scratch->used;
    scratch->capture.outcome = PHP_BROKEN;
    return sizeof(scratch->capture);
}
