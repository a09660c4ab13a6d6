/* What PHP's reader is told, and what it notes. Both sides include this. */
#pragma once

#include "lib/source/bpf/programs/walker.h"

#define PHP_READER_TAG 0x31706870ULL /* "php1" */

enum {
    PHP_FRAME_REGISTER = 15,  /* r14 and r15, in perf's order. */
    PHP_OPLINE_REGISTER = 16, /* Builds by gcc keep the running frame and instruction in them. */
    PHP_CAPTURE_BYTES = 17 << 10,
    PHP_LONGEST_TEXT = 1023,
};

/* The byte offsets that change between versions. */
struct php_layout {
    __u16 current_frame;         /* In executor_globals. */
    __u16 opline_count, oplines; /* In a function. */
    __u16 file;                  /* Likewise. The first line follows it. */
};

struct php_watch {
    __u64 globals;
    struct php_layout layout;
};

/* The start of a zend_string. */
struct php_string {
    __u32 references, type;
    __u64 hash, length;
};

enum {
    PHP_TYPE_MASK = 15,
    PHP_TYPE_STRING = 6,
};

enum php_outcome {
    PHP_BROKEN,
    PHP_WHOLE,
    PHP_CUT,
};

/* Frames follow it, innermost first. Each is followed by those of its texts that no earlier one has. */
struct php_capture {
    __u64 tag, globals;
    __u32 outcome;
    __u32 top_opline; /* The low half of the address that the innermost frame's line comes from. */
};

enum php_frame_flag {
    PHP_IS_BUILT_IN = 1,
    PHP_IS_CALLED_FROM_C = 2, /* The outermost of the frames that one call of execute_ex() runs. */
    PHP_IS_DELEGATING = 4,    /* A generator in "yield from". A series of these is outermost first. */
    PHP_IS_FIBER_BASE = 8,
    PHP_IS_HIDDEN = 16,
};

struct php_frame {
    __u32 size; /* With its texts. */
    __u32 flags;
    __u32 first_line, line;
    __u16 name, scope, file; /* Offsets of texts in the capture, or 0. */
    __u16 padding;
};

struct php_text {
    __u32 length;
    __u32 is_absent; /* Its page was not mapped in, so @bytes holds the string's address. */
    char bytes[];
};
