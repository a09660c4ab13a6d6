/* The direct calls in a Go binary, by callee. Addresses are ELF addresses. A zeroed index is empty. */
#pragma once

#include "lib/base/hash_map.h"
#include "lib/unwind/runtime/go/code.h"

struct call_site {
    uint32_t return_address; /* From the start of the text. */
    uint32_t next_plus_one;
};

DEFINE_HASH_MAP(callee_map, uint32_t)

struct call_index {
    const struct go_table *table; /* Set it first. */
    VECTOR(struct call_site) sites;
    struct callee_map callees; /* 1 + the position of the first site. */
};

/* Reads all the code. Returns false if there is too much. */
bool call_index_build(struct call_index *index);
void call_index_deinit(struct call_index *index);
size_t call_index_memory(const struct call_index *index);

/* A frame of a stack of Go code. */
struct stacked_call {
    uint64_t return_address, function;
    uint64_t end;     /* Of the frame, in bytes from the start of the innermost. */
    bool is_indirect; /* The function was called through a pointer. */
};

enum call_rival {
    RIVAL_NONE,
    RIVAL_LINE, /* The same caller also makes the call somewhere else. */
    RIVAL_PATH,
};

/* Looks for other callers of the function at @position that could make a stack of the very same depth. */
enum call_rival call_index_find_rival(const struct call_index *index, const struct stacked_call *stack,
                                      size_t count, size_t position);
