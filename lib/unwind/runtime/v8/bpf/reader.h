/*
 * JavaScript's frames are on the thread's own stack, so the sample has them. But the collector soon moves or
 * frees the closures that they point to. This notes and stamps the function of each frame.
 */
#pragma once

#include "lib/unwind/runtime/v8/bpf/stamp.h"

enum {
    V8_MAX_STEPS = 4096,
    V8_LARGEST_FRAME = 1 << 20,
    V8_ENTRY_MARK = 2,
    V8_CONSTRUCT_ENTRY_MARK = 4,
    V8_ENTRY_EXIT_SLOT = 64, /* Below an entry frame's pointer: the frame that last left JavaScript. */
    V8_MOST_ARGUMENTS = 1 << 16,
    V8_SCAN_STRIDE = 32,
    V8_SCAN_OVERLAP = 4,
    V8_SCANNED_WORDS = 4096,
};

struct v8_scratch {
    __u64 capture[(sizeof(struct v8_capture) + V8_MAX_FRAMES * sizeof(struct v8_frame)) / sizeof(__u64)];
    struct v8_stamper stamper;
    struct v8_stack_frame frame;
    __u64 pointer, pc, last_shared;
    bool has_met_entry;
    __u64 window[V8_SCAN_STRIDE + V8_SCAN_OVERLAP];
};

_Static_assert(sizeof(struct v8_scratch) <= READING_BYTES, "a reading has room for the walk");

V8_INLINE struct v8_scratch *v8_scratch_of(const struct walker *walker)
{
    return (struct v8_scratch *)walker->reading->words;
}

V8_INLINE struct v8_capture *v8_capture_of(const struct walker *walker)
{
    return (struct v8_capture *)walker->reading->words;
}

/* Adds the frame at the scratch's pointer, if @function is one. */
static __noinline long v8_note_frame(const struct walker *walker, __u64 function)
{
    struct v8_scratch *scratch = v8_scratch_of(walker);
    struct v8_capture *capture = v8_capture_of(walker);
    __u64 shared = walker_word(walker, function - 1 + scratch->stamper.layout.function_shared);
    if (!shared)
        return GO_ON;
    if (shared != scratch->last_shared && !v8_stamp_function(walker, &scratch->stamper, shared))
        return GO_ON;
    scratch->last_shared = shared;
    __u64 code = scratch->pc ? walker_word(walker, scratch->pc - V8_CODE_BYTES) : 0, count = capture->count;
    barrier_var(count);
    if (count >= V8_MAX_FRAMES) {
        capture->is_cut = true;
        return STOP;
    }
    struct v8_frame *frame = &capture->frames[count];
    frame->shared = shared | (__u64)scratch->stamper.stamp.seal << V8_ADDRESS_BITS;
    frame->identity = scratch->stamper.stamp.identity;
    frame->pointer = (__u32)scratch->pointer;
    frame->pc = (__u16)scratch->pc;
    frame->code = v8_digest(code);
    capture->count = (__u32)count + 1;
    return GO_ON;
}

V8_INLINE bool v8_is_above(__u64 address, __u64 floor)
{
    return !(address % sizeof(address)) && address - floor < V8_LARGEST_FRAME;
}

static long v8_follow_frame(__u32 step, struct walker *walker)
{
    (void)step;
    struct v8_scratch *scratch = v8_scratch_of(walker);
    struct v8_stack_frame *frame = &scratch->frame;
    __u64 pointer = scratch->pointer;
    if (!walker_read(walker, frame, sizeof(*frame), pointer - __builtin_offsetof(typeof(*frame), caller)))
        return STOP;
    if (v8_is_object(frame->context) && v8_is_object(frame->function) &&
        v8_note_frame(walker, frame->function) == STOP)
        return STOP;
    scratch->pointer = frame->caller;
    scratch->pc = frame->return_address;
    /* The C++ that called JavaScript need not keep frame pointers. */
    if (v8_capture_of(walker)->count &&
        (frame->context == V8_ENTRY_MARK || frame->context == V8_CONSTRUCT_ENTRY_MARK)) {
        scratch->has_met_entry = true;
        scratch->pointer = walker_word(walker, pointer - V8_ENTRY_EXIT_SLOT);
        scratch->pc = 0;
    }
    return v8_is_above(scratch->pointer, pointer + sizeof(pointer)) ? GO_ON : STOP;
}

/* Where C code has used the frame pointer for something else, this notes all that looks like a frame. */
static long v8_scan_word(__u32 step, struct walker *walker)
{
    struct v8_scratch *scratch = v8_scratch_of(walker);
    __u64 address = walker->reading->registers[RECORD_SP] + (__u64)step * sizeof(__u64);
    __u64 position = step % V8_SCAN_STRIDE;
    if (!position && !walker_read(walker, scratch->window, sizeof(scratch->window), address))
        return STOP;
    barrier_var(position);
    const __u64 *words = &scratch->window[position & (V8_SCAN_STRIDE - 1)];
    scratch->pointer = address + 3 * sizeof(__u64);
    if (words[0] - 1 >= V8_MOST_ARGUMENTS || !v8_is_object(words[1]) || !v8_is_object(words[2]) ||
        !v8_is_above(words[3], scratch->pointer))
        return GO_ON;
    return v8_note_frame(walker, words[1]);
}

V8_INLINE __u32 v8_read(struct walker *walker)
{
    struct v8_scratch *scratch = v8_scratch_of(walker);
    struct v8_capture *capture = v8_capture_of(walker);
    const __u64 *registers = walker->reading->registers;
    __builtin_memcpy(&scratch->stamper.layout, walker->reading->watch, sizeof(struct v8_watch));
    scratch->stamper.script_holder = scratch->last_shared = 0;
    scratch->stamper.has_script = scratch->has_met_entry = false;
    scratch->pointer = registers[RECORD_FP];
    scratch->pc = registers[RECORD_PC];
    *capture = (struct v8_capture){.tag = V8_READER_TAG, .version = scratch->stamper.layout.version};
    if (v8_is_above(scratch->pointer, registers[RECORD_SP]))
        walker_loop(walker, V8_MAX_STEPS, v8_follow_frame);
    if (!scratch->has_met_entry && !capture->is_cut) {
        scratch->pc = capture->count = 0;
        walker_loop(walker, V8_SCANNED_WORDS, v8_scan_word);
    }
    return (__u32)(sizeof(*capture) + capture->count * sizeof(struct v8_frame));
}
