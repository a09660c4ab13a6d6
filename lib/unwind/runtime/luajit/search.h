/*
 * A Lua function has no name of its own. Tracebacks take one from the call, which is wrong after a
 * tail call and missing under pcall or at the start of a coroutine. A search finds what the function
 * was defined as, if the code around it is still loaded, or else a field or upvalue that holds it.
 */
#pragma once

#include "lib/base/hash_map.h"
#include "lib/unwind/runtime/luajit/prototype.h"

enum lua_naming {
    LUA_NAME_OPEN, /* It may yet turn up under a name. */
    LUA_NAME_FINAL,
};

struct lua_sighting {
    const struct lua_function_copy *function;
    const char *name; /* An identifier, or empty. */
    enum lua_naming naming;
};

struct lua_lead {
    uint64_t address;
    uint8_t type;
    enum lua_naming naming;
    uint32_t name;  /* Its offset in the search's @names, or 0. */
    uint64_t chunk; /* If not 0, the name counts only for a function of this chunk. */
};

DEFINE_HASH_MAP(lua_visit_map, bool)

/* Set the first three fields and zero the rest. */
struct lua_search {
    struct lua_heap heap;
    void (*report)(void *context, const struct lua_sighting *sighting); /* Best names come first. */
    void *context;

    VECTOR(struct lua_lead) leads;
    size_t next_lead;
    VECTOR(char) names;
    struct lua_visit_map visits;
    struct lua_function_copy function;
    int64_t work;
};

/* Reports the function at @prototype, and all that are defined in it. */
void lua_search_definitions(struct lua_search *search, uint64_t prototype);

/* Reports the functions that can be reached from these two, nearest first, until its budget is spent. */
void lua_search_holders(struct lua_search *search, uint64_t registry, uint64_t main_coroutine);

void lua_search_deinit(struct lua_search *search);
