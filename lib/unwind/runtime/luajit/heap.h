/* Reads the objects of a running VM, for one search. Neighbours share a read, and reads are rationed. */
#pragma once

#include "lib/unwind/runtime/luajit/bpf/types.h"
#include "lib/unwind/runtime/runtime.h"

struct lua_heap {
    struct target_memory *memory;
    int64_t pages_left;
    struct lua_page *pages;
};

void lua_heap_deinit(struct lua_heap *heap);

bool lua_heap_read(struct lua_heap *heap, uint64_t address, void *bytes, size_t size);

/* As lua_heap_read(), for the start of an object that must be of @type. */
bool lua_heap_object(struct lua_heap *heap, uint64_t address, uint8_t type, void *object, size_t size);

/* Copies as much of a string as fits @text, with a NUL after it. */
bool lua_heap_string(struct lua_heap *heap, uint64_t address, struct lua_string *head, char *text,
                     size_t capacity);
