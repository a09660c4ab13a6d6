/* For the Lua reader: its scratch space, and the walk over the stacks of nested coroutines. */
#pragma once

#include "lib/source/bpf/programs/kernel.h"
#include "lib/unwind/runtime/luajit/bpf/types.h"

/* Below a function's slots lie its closure and a link: a return address, or a distance and these bits. */
enum {
    SLOT = 8,
    FRAME_HEAD = 2 * SLOT,
    LINK_KIND = 3,
    LINK_LUA = 0,
    LINK_C = 1,
    LINK_FULL_KIND = 7,
    LINK_CONTINUATION = 2,
    LINK_VARARG = 3,
    CONTINUE_IN_CALLBACK = 1,
    C_FRAME_FLAGS = 3,
    INSTRUCTION = 4,
    MAX_STEPS = 4 * LUA_MAX_FRAMES,
};

/* The frames of a capture follow it. */
#pragma clang diagnostic ignored "-Wgnu-variable-sized-type-not-at-end"

/* It lives in a map, whose contents the verifier does not track. That keeps each loop cheap to check. */
struct scratch {
    struct lua_capture capture; /* First, since it and its frames go into the record. */
    struct lua_frame frames[LUA_MAX_FRAMES];

    struct lua_watch watch;
    struct pt_regs user;
    __u64 main_coroutine;

    struct lua_coroutine coroutine;
    __u64 coroutine_address, c_frame, last_c_frame;
    __u64 base;
    __u64 pc;          /* If not 0, the frame at @base has to be running the instruction before this. */
    __u64 forced_link; /* If not 0, the frame at @base is half built or half gone, and this is its link. */

    struct lua_prototype prototype;
    __u64 instructions, entries, entry_count, found, left, right;

    __u64 count;
};

struct loop {
    struct scratch *scratch;
};

/* A failed read leaves zeroes. */
#define READ(object, address) (bpf_probe_read_user(&(object), sizeof(object), (void *)(address)) == 0)

static __always_inline __u64 read_word(__u64 address)
{
    __u64 word;
    return READ(word, address) ? word : 0;
}

static __always_inline bool in_interpreter(const struct scratch *scratch, __u64 address)
{
    return address - scratch->watch.interpreter < scratch->watch.interpreter_size;
}

static __always_inline bool add_frame(struct scratch *scratch, struct lua_frame frame)
{
    __u64 count = scratch->count;
    barrier_var(count);
    if (count >= LUA_MAX_FRAMES)
        return false;
    scratch->frames[count] = frame;
    scratch->count = count + 1;
    return true;
}

/* Fails unless @bytecode starts a function that holds the instruction before @pc, which may be 0. */
static __always_inline bool identify(struct scratch *scratch, __u64 bytecode, __u64 pc,
                                     struct lua_frame *frame)
{
    struct lua_prototype *prototype = &scratch->prototype;
    struct lua_string chunk;
    frame->prototype = bytecode - sizeof(*prototype);
    if (!READ(*prototype, frame->prototype) || prototype->type != LUA_PROTOTYPE ||
        (pc && pc - bytecode > (__u64)prototype->instruction_count * INSTRUCTION) ||
        !READ(chunk, prototype->chunk_name) || chunk.type != LUA_STRING)
        return false;
    frame->stamp = lua_prototype_stamp(prototype, &chunk);
    return true;
}

static __always_inline bool enter_coroutine(struct scratch *scratch, __u64 address)
{
    struct lua_coroutine *coroutine = &scratch->coroutine;
    if (!READ(*coroutine, address) || coroutine->type != LUA_THREAD ||
        coroutine->global != scratch->capture.global)
        return false;
    scratch->coroutine_address = address;
    scratch->c_frame = coroutine->c_frame & ~C_FRAME_FLAGS;
    scratch->base = coroutine->base;
    scratch->pc = scratch->forced_link = 0;
    return scratch->c_frame != 0;
}

/* coroutine.resume stacks one C frame right on another. Behind lua_resume(), only the main one is known. */
static __always_inline long enter_resumer(struct scratch *scratch)
{
    __u64 last = scratch->last_c_frame, resumer = scratch->main_coroutine;
    if (in_interpreter(scratch, read_word(last + offsetof(struct lua_c_frame, return_address))))
        resumer = read_word(last + sizeof(struct lua_c_frame) + offsetof(struct lua_c_frame, coroutine));
    if (enter_coroutine(scratch, resumer) && scratch->c_frame > last)
        return GO_ON;
    scratch->capture.outcome = LUA_WHOLE;
    return STOP;
}

static __always_inline void leave_c_frame(struct scratch *scratch)
{
    scratch->last_c_frame = scratch->c_frame;
    scratch->c_frame = read_word(scratch->c_frame + offsetof(struct lua_c_frame, previous)) & ~C_FRAME_FLAGS;
}

/* The VM shields its own C code with such frames. Their count is minus the height of the Lua stack. */
static __always_inline bool c_frame_is_empty(const struct scratch *scratch)
{
    __s32 count;
    return scratch->c_frame && READ(count, scratch->c_frame + offsetof(struct lua_c_frame, result_count)) &&
           count < 0 && scratch->base - SLOT < scratch->coroutine.stack + (__u32)-count;
}

static __always_inline bool add_closure(struct scratch *scratch, __u64 value)
{
    struct lua_closure closure;
    struct lua_frame frame = {.place = scratch->c_frame - scratch->user.sp};
    /* While an error is raised, the coroutine stands in for a closure. */
    if (lua_value_address(value) == scratch->coroutine_address)
        return true;
    if (lua_value_type(value) != LUA_CLOSURE || !READ(closure, lua_value_address(value)) ||
        closure.type != LUA_CLOSURE)
        return false;
    if (closure.builtin)
        return true;
    if (!identify(scratch, closure.bytecode, scratch->pc, &frame))
        return false;
    if (add_frame(scratch, frame))
        return true;
    scratch->capture.outcome = LUA_CUT;
    return false;
}

static __always_inline long follow_link(struct scratch *scratch, __u64 link)
{
    __u64 distance = link & ~LINK_FULL_KIND;
    if ((link & LINK_KIND) == LINK_LUA) {
        /* The call's first operand is the slot of the callee. */
        __u8 slot;
        if (!READ(slot, link - INSTRUCTION + 1))
            return STOP;
        distance = FRAME_HEAD + slot * SLOT;
        scratch->pc = link;
    } else if ((link & LINK_FULL_KIND) != LINK_VARARG) {
        scratch->pc = 0;
        if ((link & LINK_KIND) == LINK_C || ((link & LINK_FULL_KIND) == LINK_CONTINUATION &&
                                             read_word(scratch->base - 4 * SLOT) == CONTINUE_IN_CALLBACK))
            leave_c_frame(scratch);
    }
    scratch->base -= distance;
    return distance ? GO_ON : STOP;
}

/* Any stop that sets no outcome leaves the capture broken. */
static long walk_step(__u32 step, struct loop *loop)
{
    struct scratch *scratch = loop->scratch;
    __u64 bottom = scratch->coroutine.stack + FRAME_HEAD;
    if (scratch->base < bottom || scratch->base > scratch->coroutine.stack_end || scratch->base % SLOT)
        return STOP;
    if (c_frame_is_empty(scratch)) {
        leave_c_frame(scratch);
        return GO_ON;
    }
    /* The Lua stack and the chain of C frames have to end together. */
    if (scratch->base == bottom)
        return scratch->c_frame ? STOP : enter_resumer(scratch);
    struct {
        __u64 closure, link;
    } head;
    if (!scratch->c_frame || !READ(head, scratch->base - FRAME_HEAD))
        return STOP;
    if (scratch->forced_link) {
        head.link = scratch->forced_link;
        scratch->forced_link = 0;
    } else if ((head.link & LINK_FULL_KIND) != LINK_VARARG && !add_closure(scratch, head.closure)) {
        return STOP;
    }
    return follow_link(scratch, head.link);
}

static __noinline bool walk_from(struct scratch *scratch, __u64 running, __u64 base, __u64 pc, __u64 link)
{
    scratch->count = 0;
    if (!enter_coroutine(scratch, running))
        return false;
    scratch->base = base;
    scratch->pc = pc;
    scratch->forced_link = link;
    bpf_loop(MAX_STEPS, walk_step, &(struct loop){scratch}, 0);
    return scratch->capture.outcome != LUA_BROKEN;
}
