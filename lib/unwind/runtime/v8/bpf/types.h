/*
 * What the V8 reader and the walker share, and the facts about V8 that both need. Those are for x86-64
 * without pointer compression. An object is always given as V8 points to it: at its address plus one.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define V8_READER_TAG 0x3876U

enum {
    V8_MAX_FRAMES = 768,
    V8_ADDRESS_BITS = 48,
    V8_CODE_BYTES = 8,

    V8_MAP_TYPE = 12,
    V8_FIRST_NONSTRING = 128,
    V8_STRING_SHAPE_MASK = 7,
    V8_ONE_BYTE_STRING = 8,
    V8_STRING_BODY = 16,
};

enum v8_string_shape {
    V8_SEQUENTIAL = 0,
    V8_CONCATENATED = 1,
    V8_EXTERNAL = 2,
    V8_SLICED = 3,
    V8_THIN = 5,
};

/* The words around a frame pointer. */
struct v8_stack_frame {
    __u64 bytecode_offset, bytecode; /* Only in an interpreted frame. */
    __u64 argument_count, function;
    __u64 context; /* Or twice the frame's type, if it is no function's. */
    __u64 caller, return_address;
};

/* The middle of a SharedFunctionInfo, which all closures of one function share. */
struct v8_shared {
    __u64 data, scope, outer_scope, script;
    __u64 counts;
    __u32 flags, literal_id;
};

struct v8_script {
    __u64 map, source, name, line_offset, column_offset, context, type, line_ends, id;
};

/* The layout of one build. */
struct v8_watch {
    __u16 version;
    __u16 function_shared, shared_middle;
    __u16 scope_flags_shift, scope_variables;
    __u16 shared_type, script_type, debug_type;
};

/* Tells a function from any other that is ever at its address. */
struct v8_stamp {
    __u64 identity; /* It holds wherever the collector moves the function. Each thread counts anew. */
    __u16 seal;     /* Of its names and source, which may be freed before it is. */
};

/* A frame of a function. */
struct v8_frame {
    __u64 shared; /* With the seal above the address. */
    __u64 identity;
    __u32 pointer; /* These two are the low bits. */
    __u16 pc;
    __u16 code; /* The digest of the bytes before the pc. */
};

struct v8_capture {
    __u64 tag;
    __u16 version;
    __u16 is_cut;
    __u32 count;
    struct v8_frame frames[]; /* In order of address. Some may be stale, so go by their pointers. */
};

static inline __u64 v8_frame_shared(const struct v8_frame *frame)
{
    return frame->shared & ((1ULL << V8_ADDRESS_BITS) - 1);
}

static inline bool v8_is_object(__u64 word)
{
    return (word & 7) == 1 && word >> 16 && !(word >> V8_ADDRESS_BITS);
}

static inline bool v8_is_integer(__u64 word)
{
    return !(__u32)word;
}

static inline __s32 v8_integer(__u64 word)
{
    return (__s32)(word >> 32);
}

static inline __u64 v8_mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

static inline __u16 v8_digest(__u64 word)
{
    return (__u16)(v8_mix(0, word) >> 48);
}
