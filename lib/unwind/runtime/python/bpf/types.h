/* What the reader of Python's frames and the walker agree on. */
#pragma once

#include <linux/types.h>

#define PYTHON_READER_TAG 0x316e6f68747970ULL /* "python1" */

/* How a chain of frames shows where C called the interpreter. */
enum python_entries {
    PYTHON_EVERY_FRAME, /* Up to 3.10. */
    PYTHON_FLAGGED,     /* 3.11 flags such a frame, and keeps a second chain on the C stack. */
    PYTHON_MARKERS,     /* From 3.12, a dummy frame on the C stack comes before it. */
};

/* Byte offsets, by the structure that they are in. */
struct python_layout {
    __u16 entries; /* enum python_entries */
    __u16 runtime_interpreters;
    __u16 interpreter_next, interpreter_threads;
    __u16 thread_next, thread_id, thread_frame;
    __u16 has_c_frames, c_frame_frame, c_frame_previous; /* @thread_frame then leads to one of these. */
    __u16 frame_code, frame_previous, frame_position, frame_entry;
    __u16 code_name, code_file, code_lines, code_first_line, code_bytecode;
    __u16 code_read_size; /* Enough for all those but the bytecode. */
    __u16 object_size;    /* Of a string or of bytes. What follows is the same in every build. */
    __u16 ascii_text, wide_text, text_kind_shift;
};

struct python_watch {
    __u64 runtime; /* The address of _PyRuntime. */
    __s64 hint;    /* From the thread pointer to a word that may hold the thread's state, or 0. */
    struct python_layout layout;
};

enum python_outcome {
    PYTHON_WHOLE,
    PYTHON_CUT,
    PYTHON_BROKEN,
};

/* Records follow it, from the innermost frame outwards. */
struct python_capture {
    __u64 tag;
    __u64 runtime;
    __u64 thread_pointer, thread_state;
    __u16 searched; /* How many other threads' states came first. */
    __s16 hint;     /* That was tried before. */
    __u32 outcome;  /* enum python_outcome */
};

/*
 * A record is one word, of a kind, a size and a value, and then that many bytes, padded to whole words.
 * An object's value is its address. It comes before the records that refer to it, which they do by its
 * position among the capture's words. The position 0 stands for none.
 */
enum python_record_kind {
    PYTHON_FRAME, /* Its value has the position of its code in 16 bits, and its place in the bytecode above.
                   */
    PYTHON_ENTRY, /* C called the frame before. Its value is an address on the C stack. */
    PYTHON_CODE,
    PYTHON_BYTES,
    PYTHON_ABSENT_TEXT, /* Its page was not in memory. */
    PYTHON_TEXT_1,      /* These have characters of so many bytes. */
    PYTHON_TEXT_2,
    PYTHON_TEXT_4 = PYTHON_TEXT_1 + 3,
};

enum {
    PYTHON_KIND_BITS = 4,
    PYTHON_SIZE_BITS = 12,
    PYTHON_VALUE_SHIFT = PYTHON_KIND_BITS + PYTHON_SIZE_BITS,
    PYTHON_CODE_BITS = 16,
    PYTHON_MAX_OBJECT_BYTES = 1024,

    /* From the size of a string or of bytes. */
    PYTHON_TEXT_STATE = 16,
    PYTHON_BYTES_DATA = 16,
};

struct python_code {
    __u64 lines_address;
    __u16 name, file, lines, unused; /* Positions of records. */
    __u64 first_line;
};

/* Returns the bytes in each character of a string with that @state, or 0 if it is not a compact string. */
static inline __attribute__((always_inline)) __u32 python_text_width(const struct python_layout *layout,
                                                                     __u64 state)
{
    __u32 bits = (__u32)(state >> (layout->text_kind_shift & 31)), width = bits & 7;
    return bits & 8 && (width == 1 || width == 2 || width == 4) ? width : 0;
}

static inline __attribute__((always_inline)) __u32 python_text_start(const struct python_layout *layout,
                                                                     __u64 state)
{
    return state >> (layout->text_kind_shift & 31) & 16 ? layout->ascii_text : layout->wide_text;
}
