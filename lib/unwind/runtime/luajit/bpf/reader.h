/* Notes which Lua functions a watched thread is in. */
#pragma once

#include "lib/unwind/runtime/luajit/bpf/trace.h"

enum {
    MAX_MAIN_COROUTINE_BYTES = 256,
    RELOAD_REACH = 8,
    MOVE_RBP_TO_RDX = 0xea8948,
    MAX_SAVED_WORDS = 32,
};

/* A VM's main coroutine lies just before it, and each points to the other. */
static __noinline bool lua_try_global(struct walker *walker, __u64 global)
{
    struct lua_scratch *scratch = lua_scratch_of(walker);
    __u64 main = walker_word(walker, global + lua_watch_of(walker)->layout.main_coroutine);
    scratch->main_coroutine = main;
    scratch->capture.global = global;
    return global - main <= MAX_MAIN_COROUTINE_BYTES &&
           walker_word(walker, main + offsetof(struct lua_coroutine, global)) == global;
}

static __always_inline bool lua_find_vm(struct walker *walker)
{
    return lua_try_global(walker,
                          walker->reading->registers[LUA_R14] - lua_watch_of(walker)->layout.dispatch) ||
           lua_try_global(walker, lua_watch_of(walker)->global);
}

/* Around light helpers, the interpreter keeps its base in rbp and leaves the coroutine's stale. */
static __always_inline bool lua_base_is_in_rbp(struct walker *walker)
{
    struct lua_scratch *scratch = lua_scratch_of(walker);
    __u8 code[RELOAD_REACH + sizeof(__u32)];
    __u64 return_address = walker_word(walker, scratch->capture.c_frame - SLOT);
    if (!lua_in_interpreter(walker, return_address) || !LUA_READ(code, return_address))
        return false;
    for (int i = 0; i < RELOAD_REACH; i++)
        if ((code[i] | code[i + 1] << 8 | code[i + 2] << 16) == MOVE_RBP_TO_RDX)
            return true;
    return false;
}

static __always_inline bool lua_could_be_base(struct walker *walker, __u64 address)
{
    struct lua_scratch *scratch = lua_scratch_of(walker);
    return address > scratch->coroutine.stack && address <= scratch->coroutine.stack_end &&
           lua_value_type(walker_word(walker, address - FRAME_HEAD)) == LUA_CLOSURE;
}

static long lua_seek_saved_base(__u32 step, struct walker *walker)
{
    struct lua_scratch *scratch = lua_scratch_of(walker);
    __u64 slot = scratch->capture.c_frame - (step + 2) * SLOT;
    if (slot < walker->reading->registers[RECORD_SP])
        return STOP;
    __u64 word = walker_word(walker, slot);
    if (!lua_could_be_base(walker, word))
        return GO_ON;
    scratch->capture.guessed_base = word;
    return STOP;
}

static __always_inline void lua_capture_stack(struct walker *walker)
{
    struct lua_scratch *scratch = lua_scratch_of(walker);
    const __u64 *user = walker->reading->registers;
    struct lua_capture *capture = &scratch->capture;
    __u64 running = walker_word(walker, capture->global + lua_watch_of(walker)->layout.running_coroutine);
    /* A coroutine that has yielded to C code still counts as the running one. */
    if (!lua_enter_coroutine(walker, running) &&
        !lua_enter_coroutine(walker, running = scratch->main_coroutine))
        return;
    capture->c_frame = scratch->c_frame;
    __u64 trace_base = walker_word(walker, capture->global + lua_watch_of(walker)->layout.trace_base);
    if (trace_base) {
        lua_walk_from(walker, running, trace_base, 0, 0);
    } else if (lua_in_interpreter(walker, user[RECORD_PC])) {
        /* rdx is the base. rbx is the pc, or the frame's link in the midst of a call or a return. */
        if (!lua_walk_from(walker, running, user[LUA_RDX], user[LUA_RBX], 0))
            lua_walk_from(walker, running, user[LUA_RDX], 0, user[LUA_RBX]);
    } else if (lua_base_is_in_rbp(walker)) {
        capture->guessed_base = user[RECORD_FP];
        if (!lua_could_be_base(walker, user[RECORD_FP]))
            walker_loop(walker, MAX_SAVED_WORDS, lua_seek_saved_base);
        lua_walk_from(walker, running, capture->guessed_base, 0, 0);
    } else {
        lua_walk_from(walker, running, scratch->base, 0, 0);
    }
    capture->stack_count = scratch->count;
    if (trace_base && capture->outcome == LUA_WHOLE)
        lua_add_inlined_calls(walker);
}

static __noinline __u32 lua_read(struct walker *walker)
{
    struct lua_scratch *scratch = lua_scratch_of(walker);
    if (!lua_find_vm(walker))
        return 0;
    scratch->count = 0;
    scratch->capture = (struct lua_capture){.tag = LUA_READER_TAG,
                                            .global = scratch->capture.global,
                                            .interpreter = lua_watch_of(walker)->interpreter};
    lua_capture_stack(walker);
    return sizeof(scratch->capture) + scratch->count * sizeof(struct lua_frame);
}
