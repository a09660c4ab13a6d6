/*
 * The interpreter and its traces share one native frame for each entry from C: the C frame. A trace
 * and the code that leaves it put more below, and no unwind entry says how much. The probe knows
 * where the innermost C frame is. Any other is recognized by what it holds.
 */
#pragma once

#include "lib/unwind/runtime/runtime.h"

enum {
    /* A trace's spill slots, and the registers that its exit saves. */
    LUA_C_FRAME_REACH = 1408,
    LUA_KNOWN_CALLERS = 16,
};

/* Return addresses that real C frames have had. Zeroed, there are none. */
struct lua_callers {
    uint64_t addresses[LUA_KNOWN_CALLERS];
    size_t count;
};

/* The rule for a frame whose C frame is @distance above its stack pointer. */
struct rule lua_c_frame_rule(uint64_t distance);

/* Whether the stack copy could hold a C frame at @address. */
bool lua_c_frame_fits(struct walk *walk, uint64_t address);

/* Whether a C frame within reach runs a coroutine that is at most @bytes below @address. */
bool lua_c_frame_runs_below(struct walk *walk, uint64_t address, uint64_t bytes);

/* The nearest C frame above the stack pointer that runs Lua code, or 0. */
uint64_t lua_c_frame_search(struct walk *walk, struct lua_callers *callers);
