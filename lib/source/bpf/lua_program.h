/* Loads the Lua probe into the kernel. It is the one step that takes privilege, and the only use of bpf(). */
#pragma once

#include <stddef.h>

#include "lib/base/error.h"

enum {
    LUA_FD_CODE,
    LUA_FD_WATCHES,
    LUA_FD_RING,
    LUA_FD_COUNT,
};

struct lua_program {
    int fds[LUA_FD_COUNT];
};

#define LUA_PROGRAM_NONE ((struct lua_program){{-1, -1, -1}})

/* @program starts as LUA_PROGRAM_NONE. Close it even after an error. */
struct error *lua_program_load(struct lua_program *program);
void lua_program_close(struct lua_program *program);

size_t lua_program_ring_size(void);
