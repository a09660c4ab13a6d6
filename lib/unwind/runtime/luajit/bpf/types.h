/*
 * What the Lua reader and the walker share, and the facts about LuaJIT 2.1 that both need. Those
 * are for x86-64 with 64-bit references, and come from its lj_obj.h, lj_frame.h and vm_x64.dasc.
 */
#pragma once

#include <linux/types.h>

/* A stack slot holds a type above a 47-bit address. An object starts with a link, marks and its type. */
enum {
    LUA_ADDRESS_BITS = 47,
    LUA_STRING = 4,
    LUA_UPVALUE = 5,
    LUA_THREAD = 6,
    LUA_PROTOTYPE = 7,
    LUA_CLOSURE = 8,
    LUA_TABLE = 11,
};

static inline __u64 lua_value_type(__u64 value)
{
    return ~value >> LUA_ADDRESS_BITS;
}

static inline __u64 lua_value_address(__u64 value)
{
    return value & ((1ULL << LUA_ADDRESS_BITS) - 1);
}

/* GCstr. Its text follows. */
struct lua_string {
    __u64 next;
    __u8 marks, type, unused[2];
    __u32 id, hash, length;
};

/* GCfunc. The addresses of a Lua closure's upvalues follow. */
struct lua_closure {
    __u64 next;
    __u8 marks, type, builtin, upvalue_count; /* @builtin is 0 for Lua code. */
    __u64 environment, gray, bytecode;
};

/* GCproto: one function of the source. Its bytecode follows, and then all else that it points into. */
struct lua_prototype {
    __u64 next;
    __u8 marks, type, parameter_count, frame_size;
    __u32 instruction_count;
    __u64 unused, gray, constants, upvalues;
    __u32 object_count, number_count, size;
    __u8 upvalue_count, flags;
    __u16 trace;
    __u64 chunk_name;
    __s32 first_line, line_count;
    __u64 lines, upvalue_names, variables;
};

/* lua_State: a coroutine. */
struct lua_coroutine {
    __u64 next;
    __u8 marks, type;
    __u64 global, gray, base, top, stack_end, stack, open_upvalues, environment, c_frame;
};

/* Each entry into the interpreter leaves one of these on the native stack. */
struct lua_c_frame {
    __u64 scratch;
    __s32 result_count, error_handler;
    __u64 coroutine, pc, previous, r14, r15, rbx, rbp, return_address;
};

/* Tells a function from a later one at the same address. */
static inline __u32 lua_prototype_stamp(const struct lua_prototype *prototype, const struct lua_string *chunk)
{
    __u32 stamp = chunk->hash * 0x9e3779b1 + chunk->id;
    stamp = stamp * 0x9e3779b1 + (__u32)prototype->first_line;
    stamp = stamp * 0x9e3779b1 + (__u32)prototype->line_count;
    return stamp * 0x9e3779b1 + prototype->size;
}

/* Where one build keeps things, from the start of its global_State. */
struct lua_layout {
    __u32 dispatch; /* r14 points here while Lua runs. */
    __u32 state, main_coroutine, running_coroutine, trace_base, traces;
};

/* For one thread, since each may have a VM of its own. */
struct lua_watch {
    __u64 global;
    __u64 interpreter, interpreter_size;
    struct lua_layout layout;
};

enum {
    LUA_MAX_FRAMES = 1024,
    LUA_READER_TAG = 0x61754c,
};

struct lua_frame {
    __u64 prototype; /* 0 for an inlined builtin. */
    __u32 stamp;
    __u32 place; /* How far its C frame is above the stack pointer. If inlined, a token for its call. */
};

enum lua_outcome {
    LUA_BROKEN, /* The stack was between two states. */
    LUA_WHOLE,
    LUA_CUT,
};

/*
 * The Lua stack at one sample. A trace has no frames for the calls that it inlined, but describes
 * them in snapshots. @frames holds the stack's own, then those of the snapshot before the sampled
 * instruction, then those of the one after it. Each run is innermost first, and a snapshot's ends
 * with the function that is also innermost on the stack, or one that it has tail-called.
 */
struct lua_capture {
    __u64 tag;
    __u64 global, interpreter;
    __u64 c_frame;      /* The innermost, or 0. */
    __u64 guessed_base; /* If not 0, the frames hold only if the interpreter's rbp has this value. */
    __u16 outcome;
    __u16 is_tail_called; /* The trace has replaced the function that is innermost on the stack. */
    __u32 stack_count, before_count, after_count;
    struct lua_frame frames[];
};
