/*
 * Notes which Python functions a thread is in, with their names and files. Those are copied at the sample
 * because a module's code is freed as soon as it has run, and a script may be gone before its samples are
 * read.
 */
#pragma once

#include "lib/source/bpf/programs/walker.h"
#include "lib/unwind/runtime/python/bpf/types.h"

enum {
    PYTHON_TAPE_WORDS = 2400,
    PYTHON_OBJECT_WORDS = 1 + PYTHON_MAX_OBJECT_BYTES / 8,
    PYTHON_STEP_WORDS = 3 * PYTHON_OBJECT_WORDS + 8, /* The most that one frame adds. */
    PYTHON_MAX_FRAMES = 2048,
    PYTHON_MAX_SEARCH = 8192,
    PYTHON_COPY_BYTES = 256,
    PYTHON_FRAME_BYTES = 112,
    PYTHON_RECENT = 128,
    PYTHON_LINES_BUDGET = 1024, /* For the innermost tables. The walker can read the others in time. */
    PYTHON_SHORT_LINES = 32,
    PYTHON_THREAD_BLOCK = 4096, /* A pthread_t is at its thread pointer, or on arm64 just below. */
    PYTHON_OWNED_BY_LOOP = 3,   /* Higher owners' frames are dummies too, but mark no entry. */
};

struct python_scratch {
    union {
        struct python_capture capture;
        __u64 tape[PYTHON_TAPE_WORDS];
    };
    __u64 used, lines_left, run_length;
    __u64 interpreter, state, frame, c_frame;
    __u64 header[3];
    struct python_code code;
    __u8 frame_copy[PYTHON_COPY_BYTES + 8], copy[PYTHON_COPY_BYTES + 8];
    _Alignas(
        8) __u16 recent[PYTHON_RECENT]; /* Positions of objects on the tape, by a hash of their addresses. */
};

_Static_assert(sizeof(struct python_scratch) <= READING_BYTES, "it must fit in a reading");
_Static_assert(sizeof(struct python_watch) <= WATCH_WORDS * sizeof(__u64), "it must fit in a watch");

static __always_inline struct python_scratch *python_scratch_of(const struct walker *walker)
{
    return (struct python_scratch *)walker->reading->words;
}

static __always_inline const struct python_watch *python_watch_of(const struct walker *walker)
{
    return (const struct python_watch *)walker->reading->watch;
}

static __always_inline __u64 python_field(const __u8 *copy, __u16 offset)
{
    return *(const __u64 *)(copy + (offset & (PYTHON_COPY_BYTES - 8)));
}

static __always_inline __u32 python_half_field(const __u8 *copy, __u16 offset)
{
    return *(const __u32 *)(copy + (offset & (PYTHON_COPY_BYTES - 4)));
}

/* Returns whether @state is this thread's, and has a frame. One that is made for a new thread has none. */
static __noinline bool python_try_state(struct walker *walker, __u64 state)
{
    struct python_scratch *scratch = python_scratch_of(walker);
    const struct python_layout *layout = &python_watch_of(walker)->layout;
    walker_read(walker, scratch->copy, PYTHON_COPY_BYTES, state);
    __u64 id = python_field(scratch->copy, layout->thread_id);
    if (!id || walker->reading->thread_pointer - id >= PYTHON_THREAD_BLOCK)
        return false;
    scratch->frame = scratch->c_frame = python_field(scratch->copy, layout->thread_frame);
    if (layout->has_c_frames)
        scratch->frame = walker_word(walker, scratch->c_frame + layout->c_frame_frame);
    /* Some dummy is always outermost, and from 3.15 even an idle state has one. */
    if (!scratch->frame ||
        (layout->entries == PYTHON_MARKERS && !walker_word(walker, scratch->frame + layout->frame_previous)))
        return false;
    scratch->capture.thread_state = state;
    return true;
}

/* Thread-local variables would take the layout of each libc, and some are cleared with the GIL. */
static long python_seek_state(__u32 step, struct walker *walker)
{
    struct python_scratch *scratch = python_scratch_of(walker);
    const struct python_layout *layout = &python_watch_of(walker)->layout;
    (void)step;
    if (!scratch->state) {
        if (!scratch->interpreter)
            return STOP;
        scratch->state = walker_word(walker, scratch->interpreter + layout->interpreter_threads);
        scratch->interpreter = walker_word(walker, scratch->interpreter + layout->interpreter_next);
        return GO_ON;
    }
    if (python_try_state(walker, scratch->state))
        return STOP;
    scratch->capture.searched++;
    scratch->state = python_field(scratch->copy, layout->thread_next);
    return GO_ON;
}

static __always_inline __u64 python_record(__u64 kind, __u64 size, __u64 value)
{
    return kind | size << PYTHON_KIND_BITS | value << PYTHON_VALUE_SHIFT;
}

static __always_inline __u16 *python_recent(struct python_scratch *scratch, __u64 address)
{
    return &scratch->recent[(address >> 4 ^ address >> 11) % PYTHON_RECENT];
}

static __always_inline __u64 python_find(struct python_scratch *scratch, __u64 address)
{
    __u64 position = *python_recent(scratch, address);
    return position < PYTHON_TAPE_WORDS && scratch->tape[position] >> PYTHON_VALUE_SHIFT == address ? position
                                                                                                    : 0;
}

static __always_inline void python_add_word(struct python_scratch *scratch, __u64 word)
{
    __u64 position = scratch->used;
    if (position >= PYTHON_TAPE_WORDS)
        return;
    scratch->tape[position] = word;
    scratch->used = position + 1;
}

/* Adds the @record of an object, and its bytes, which are at @from. Returns its position, or 0. */
static __always_inline __u64 python_add_object(struct walker *walker, __u64 record, __u64 from)
{
    struct python_scratch *scratch = python_scratch_of(walker);
    __u64 position = scratch->used, size = (__u16)record >> PYTHON_KIND_BITS;
    barrier_var(size);
    if (position > PYTHON_TAPE_WORDS - PYTHON_OBJECT_WORDS || size > PYTHON_MAX_OBJECT_BYTES)
        return 0;
    __u64 *words = &scratch->tape[position];
    words[(size + 7) / 8] = 0; /* Or the padding would hold some of an earlier sample. */
    words[0] = record;
    if (size && !walker_read(walker, words + 1, size, from))
        return 0;
    scratch->used = position + 1 + (size + 7) / 8;
    *python_recent(scratch, record >> PYTHON_VALUE_SHIFT) = position;
    return position;
}

static __noinline __u64 python_add_text(struct walker *walker, __u64 address)
{
    struct python_scratch *scratch = python_scratch_of(walker);
    const struct python_layout *layout = &python_watch_of(walker)->layout;
    __u64 position = python_find(scratch, address);
    if (position)
        return position;
    if (walker_read(walker, scratch->header, sizeof(scratch->header), address + layout->object_size)) {
        __u64 state = scratch->header[PYTHON_TEXT_STATE / 8], width = python_text_width(layout, state);
        __u64 size = scratch->header[0] * width;
        if (!width)
            return 0;
        size = size < PYTHON_MAX_OBJECT_BYTES ? size : PYTHON_MAX_OBJECT_BYTES;
        position = python_add_object(walker, python_record(PYTHON_TEXT_1 + width - 1, size, address),
                                     address + python_text_start(layout, state));
        if (position)
            return position;
    }
    position = scratch->used;
    python_add_word(scratch, python_record(PYTHON_ABSENT_TEXT, 0, address));
    return position;
}

static __noinline __u64 python_add_lines(struct walker *walker, __u64 address)
{
    struct python_scratch *scratch = python_scratch_of(walker);
    __u64 size_address = address + python_watch_of(walker)->layout.object_size;
    if (scratch->lines_left < PYTHON_SHORT_LINES)
        return 0;
    __u64 size = walker_word(walker, size_address);
    if (!size || size > scratch->lines_left)
        return 0;
    scratch->lines_left -= size;
    return python_add_object(walker, python_record(PYTHON_BYTES, size, address),
                             size_address + PYTHON_BYTES_DATA);
}

static __always_inline __u64 python_add_code(struct walker *walker, __u64 address)
{
    struct python_scratch *scratch = python_scratch_of(walker);
    const struct python_layout *layout = &python_watch_of(walker)->layout;
    __u64 position = python_find(scratch, address);
    if (position ||
        !walker_read(walker, scratch->copy, layout->code_read_size & (PYTHON_COPY_BYTES - 1), address))
        return position;
    struct python_code *code = &scratch->code;
    code->unused = 0;
    code->first_line = python_half_field(scratch->copy, layout->code_first_line);
    code->lines_address = python_field(scratch->copy, layout->code_lines);
    code->name = python_add_text(walker, python_field(scratch->copy, layout->code_name));
    code->file = python_add_text(walker, python_field(scratch->copy, layout->code_file));
    code->lines = python_add_lines(walker, code->lines_address);
    position = scratch->used;
    if (position > PYTHON_TAPE_WORDS - PYTHON_OBJECT_WORDS)
        return 0;
    scratch->tape[position] = python_record(PYTHON_CODE, sizeof(*code), address);
    __builtin_memcpy(&scratch->tape[position + 1], code, sizeof(*code));
    scratch->used = position + 1 + sizeof(*code) / 8;
    *python_recent(scratch, address) = position;
    return position;
}

static __always_inline void python_add_frame(struct walker *walker)
{
    struct python_scratch *scratch = python_scratch_of(walker);
    const struct python_layout *layout = &python_watch_of(walker)->layout;
    /* From 3.14 the low bits are a tag. */
    __u64 code = python_field(scratch->frame_copy, layout->frame_code) & ~3ULL;
    __u64 position = python_add_code(walker, code);
    __u32 place = python_half_field(scratch->frame_copy, layout->frame_position);
    if (layout->code_bytecode)
        place -= (__u32)code + layout->code_bytecode;
    python_add_word(scratch, python_record(PYTHON_FRAME, 0, (__u64)place << PYTHON_CODE_BITS | position));
    scratch->run_length++;
}

static __always_inline void python_end_run(struct python_scratch *scratch, __u64 stack_address)
{
    if (scratch->run_length)
        python_add_word(scratch, python_record(PYTHON_ENTRY, 0, stack_address));
    scratch->run_length = 0;
}

static __always_inline long python_stop(struct python_scratch *scratch, enum python_outcome outcome)
{
    scratch->capture.outcome = outcome;
    return STOP;
}

static long python_step(__u32 step, struct walker *walker)
{
    struct python_scratch *scratch = python_scratch_of(walker);
    const struct python_layout *layout = &python_watch_of(walker)->layout;
    (void)step;
    if (scratch->used > PYTHON_TAPE_WORDS - PYTHON_STEP_WORDS)
        return STOP;
    /* A small frame can end close to an unmapped page. */
    __u64 size = layout->frame_entry ? layout->frame_entry + 1 : PYTHON_FRAME_BYTES;
    if (!walker_read(walker, scratch->frame_copy, size & (PYTHON_COPY_BYTES - 1), scratch->frame))
        return python_stop(scratch, PYTHON_BROKEN);
    __u8 entry = scratch->frame_copy[layout->frame_entry % PYTHON_COPY_BYTES];
    if (layout->entries != PYTHON_MARKERS || entry < PYTHON_OWNED_BY_LOOP)
        python_add_frame(walker);
    else if (entry == PYTHON_OWNED_BY_LOOP)
        python_end_run(scratch, scratch->frame);
    scratch->frame = python_field(scratch->frame_copy, layout->frame_previous);
    if (layout->entries == PYTHON_FLAGGED && entry) {
        python_end_run(scratch, scratch->c_frame);
        scratch->c_frame = walker_word(walker, scratch->c_frame + layout->c_frame_previous);
        if (walker_word(walker, scratch->c_frame + layout->c_frame_frame) != scratch->frame)
            return python_stop(scratch, PYTHON_BROKEN);
    }
    if (scratch->frame)
        return GO_ON;
    /* A chain that ends within a run is being linked, or is a stale one. */
    bool is_open = layout->entries != PYTHON_EVERY_FRAME && scratch->run_length;
    return python_stop(scratch, is_open ? PYTHON_BROKEN : PYTHON_WHOLE);
}

static __noinline __u32 python_read(struct walker *walker)
{
    struct python_scratch *scratch = python_scratch_of(walker);
    const struct python_watch *watch = python_watch_of(walker);
    __u64 thread_pointer = walker->reading->thread_pointer;
    scratch->capture = (struct python_capture){PYTHON_READER_TAG, watch->runtime, thread_pointer,
                                               .hint = (__s16)watch->hint, .outcome = PYTHON_CUT};
    scratch->interpreter = walker_word(walker, watch->runtime + watch->layout.runtime_interpreters);
    scratch->state = 0;
    /* With several interpreters a thread may have a state in each, and the newest is the innermost. */
    if (!watch->hint || walker_word(walker, scratch->interpreter + watch->layout.interpreter_next) ||
        !python_try_state(walker, walker_word(walker, thread_pointer + watch->hint)))
        walker_loop(walker, PYTHON_MAX_SEARCH, python_seek_state);
    if (!scratch->capture.thread_state)
        return 0;
    scratch->used = sizeof(scratch->capture) / 8;
    scratch->lines_left = PYTHON_LINES_BUDGET;
    scratch->run_length = 0;
    __builtin_memset(scratch->recent, 0, sizeof(scratch->recent));
    walker_loop(walker, PYTHON_MAX_FRAMES, python_step);
    return scratch->used * 8;
}
