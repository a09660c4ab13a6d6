/* For the Lua reader: its scratch space, and the walk over the stacks of nested coroutines. */
#pragma once

#include "lib/source/bpf/programs/walker.h"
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
    LUA_RBX = 1, /* In perf's order. */
    LUA_RDX = 3,
    LUA_R14 = 15,
    MAX_STEPS = 4 * LUA_MAX_FRAMES,
};

/* The frames of a capture follow it. */
#pragma clang diagnostic ignored "-Wgnu-variable-sized-type-not-at-end"

struct lua_scratch {
    struct lua_capture capture; /* First, since it and its frames go into the record. */
    struct lua_frame frames[LUA_MAX_FRAMES];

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

_Static_assert(sizeof(struct lua_scratch) <= READING_BYTES, "a reading has room for the walk");

static __always_inline struct lua_scratch *lua_scratch_of(const struct walker *walker)
{
    return (void *)walker->reading->words;
}

static __always_inline const struct lua_watch *lua_watch_of(const struct walker *walker)
{
    return (void *)walker->reading->watch;
}

#define LUA_READ(object, address) walker_read(walker, &(object), sizeof(object), address)

static __always_inline bool lua_in_interpreter(struct walker *walker, __u64 address)
{
    return address - lua_watch_of(walker)->interpreter < lua_watch_of(walker)->interpreter_size;
}

static __always_inline bool lua_add_frame(struct walker *walker, struct lua_frame frame)
{
    struct lua_scratch *scratch = lua_scratch_of(walker);
    __u64 count = scratch->count;
    barrier_var(count);
    if (count >= LUA_MAX_FRAMES)
        return false;
    scratch->frames[count] = frame;
    scratch->count = count + 1;
    return true;
}

/* Fails unless @bytecode starts a function that holds the instruction before @pc, which may be 0. */
static __always_inline bool lua_identify(struct walker *walker, __u64 bytecode, __u64 pc,
                                         struct lua_frame *frame)
{
    struct lua_scratch *scratch = lua_scratch_of(walker);
    struct lua_prototype *prototype = &scratch->prototype;
    struct lua_string chunk;
    frame->prototype = bytecode - sizeof(*prototype);
    if (!LUA_READ(*prototype, frame->prototype) || prototype->type != LUA_PROTOTYPE ||
        (pc && pc - bytecode > (__u64)prototype->instruction_count * INSTRUCTION) ||
        !LUA_READ(chunk, prototype->chunk_name) || chunk.type != LUA_STRING)
        return false;
    frame->stamp = lua_prototype_stamp(prototype, &chunk);
    return true;
}

static __always_inline bool lua_enter_coroutine(struct walker *walker, __u64 address)
{
    struct lua_scratch *scratch = lua_scratch_of(walker);
    struct lua_coroutine *coroutine = &scratch->coroutine;
    if (!LUA_READ(*coroutine, address) || coroutine->type != LUA_THREAD ||
        coroutine->global != scratch->capture.global)
        return false;
    scratch->coroutine_address = address;
    scratch->c_frame = coroutine->c_frame & ~C_FRAME_FLAGS;
    scratch->base = coroutine->base;
    scratch->pc = scratch->forced_link = 0;
    return scratch->c_frame != 0;
}

/* coroutine.resume stacks one C frame right on another. Behind lua_resume(), only the main one is known. */
static __always_inline long lua_enter_resumer(struct walker *walker)
{
    struct lua_scratch *scratch = lua_scratch_of(walker);
    __u64 last = scratch->last_c_frame, resumer = scratch->main_coroutine;
    if (lua_in_interpreter(walker, walker_word(walker, last + offsetof(struct lua_c_frame, return_address))))
        resumer =
            walker_word(walker, last + sizeof(struct lua_c_frame) + offsetof(struct lua_c_frame, coroutine));
    if (lua_enter_coroutine(walker, resumer) && scratch->c_frame > last)
        return GO_ON;
    scratch->capture.outcome = LUA_WHOLE;
    return STOP;
}

static __always_inline void lua_leave_c_frame(struct walker *walker)
{
    struct lua_scratch *scratch = lua_scratch_of(walker);
    scratch->last_c_frame = scratch->c_frame;
    scratch->c_frame =
        walker_word(walker, scratch->c_frame + offsetof(struct lua_c_frame, previous)) & ~C_FRAME_FLAGS;
}

/* The VM shields its own C code with such frames. Their count is minus the height of the Lua stack. */
static __always_inline bool lua_c_frame_is_empty(struct walker *walker)
{
    struct lua_scratch *scratch = lua_scratch_of(walker);
    __s32 count;
    return scratch->c_frame &&
           LUA_READ(count, scratch->c_frame + offsetof(struct lua_c_frame, result_count)) && count < 0 &&
           scratch->base - SLOT < scratch->coroutine.stack + (__u32)-count;
}

static __always_inline bool lua_add_closure(struct walker *walker, __u64 value)
{
    struct lua_scratch *scratch = lua_scratch_of(walker);
    struct lua_closure closure;
    struct lua_frame frame = {.place = scratch->c_frame - walker->reading->registers[RECORD_SP]};
    /* While an error is raised, the coroutine stands in for a closure. */
    if (lua_value_address(value) == scratch->coroutine_address)
        return true;
    if (lua_value_type(value) != LUA_CLOSURE || !LUA_READ(closure, lua_value_address(value)) ||
        closure.type != LUA_CLOSURE)
        return false;
    if (closure.builtin)
        return true;
    if (!lua_identify(walker, closure.bytecode, scratch->pc, &frame))
        return false;
    if (lua_add_frame(walker, frame))
        return true;
    scratch->capture.outcome = LUA_CUT;
    return false;
}

static __always_inline long lua_follow_link(struct walker *walker, __u64 link)
{
    struct lua_scratch *scratch = lua_scratch_of(walker);
    __u64 distance = link & ~LINK_FULL_KIND;
    if ((link & LINK_KIND) == LINK_LUA) {
        /* The call's first operand is the slot of the callee. */
        __u8 slot;
        if (!LUA_READ(slot, link - INSTRUCTION + 1))
            return STOP;
        distance = FRAME_HEAD + slot * SLOT;
        scratch->pc = link;
    } else if ((link & LINK_FULL_KIND) != LINK_VARARG) {
        scratch->pc = 0;
        if ((link & LINK_KIND) == LINK_C ||
            ((link & LINK_FULL_KIND) == LINK_CONTINUATION &&
             walker_word(walker, scratch->base - 4 * SLOT) == CONTINUE_IN_CALLBACK))
            lua_leave_c_frame(walker);
    }
    scratch->base -= distance;
    return distance ? GO_ON : STOP;
}

/* Any stop that sets no outcome leaves the capture broken. */
static long lua_walk_step(__u32 step, struct walker *walker)
{
    struct lua_scratch *scratch = lua_scratch_of(walker);
    __u64 bottom = scratch->coroutine.stack + FRAME_HEAD;
    if (scratch->base < bottom || scratch->base > scratch->coroutine.stack_end || scratch->base % SLOT)
        return STOP;
    if (lua_c_frame_is_empty(walker)) {
        lua_leave_c_frame(walker);
        return GO_ON;
    }
    /* The Lua stack and the chain of C frames have to end together. */
    if (scratch->base == bottom)
        return scratch->c_frame ? STOP : lua_enter_resumer(walker);
    struct {
        __u64 closure, link;
    } head;
    if (!scratch->c_frame || !LUA_READ(head, scratch->base - FRAME_HEAD))
        return STOP;
    if (scratch->forced_link) {
        head.link = scratch->forced_link;
        scratch->forced_link = 0;
    } else if ((head.link & LINK_FULL_KIND) != LINK_VARARG && !lua_add_closure(walker, head.closure)) {
        return STOP;
    }
    return lua_follow_link(walker, head.link);
}

static __noinline bool lua_walk_from(struct walker *walker, __u64 running, __u64 base, __u64 pc, __u64 link)
{
    struct lua_scratch *scratch = lua_scratch_of(walker);
    scratch->count = 0;
    if (!lua_enter_coroutine(walker, running))
        return false;
    scratch->base = base;
    scratch->pc = pc;
    scratch->forced_link = link;
    walker_loop(walker, MAX_STEPS, lua_walk_step);
    return scratch->capture.outcome != LUA_BROKEN;
}
