/* One Lua function's bytecode and debug data, copied out of the VM. */
#pragma once

#include "lib/unwind/runtime/luajit/heap.h"

enum {
    LUA_NAME_SIZE = 128
};

struct lua_function_copy {
    uint64_t address;
    uint32_t stamp;
    struct lua_prototype head;
    char place[320];       /* FILE:LINE */
    VECTOR(uint8_t) bytes; /* All of it, or nothing if it is huge. Reused from one read to the next. */
};

bool lua_function_read(struct lua_function_copy *function, struct lua_heap *heap, uint64_t address);
void lua_function_deinit(struct lua_function_copy *function);

/* Returns "" if it is not known. */
const char *lua_function_upvalue_name(const struct lua_function_copy *function, size_t index);

/* A function that is written inside another. */
struct lua_definition {
    uint64_t prototype;
    char name[LUA_NAME_SIZE]; /* Of the variable or field that it is first stored in, or empty. */
    bool is_anonymous;        /* It is only passed on or returned. */
};

/* Finds the next one, from the instruction at *@position on. That starts as 0. */
bool lua_function_next_definition(const struct lua_function_copy *function, struct lua_heap *heap,
                                  uint32_t *position, struct lua_definition *definition);
