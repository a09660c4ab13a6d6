/*
 * The names of one process's generated code, over time. A JIT reuses addresses, so each entry says when
 * it appeared: exactly for a jitdump, and only between two reads of the file for a perf map.
 * A zeroed index is empty.
 */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/hash_map.h"
#include "lib/base/vector.h"

struct jit_entry {
    uint64_t start, size;
    const char *name;
    int64_t earliest, latest; /* It appeared between these, on the monotonic clock. */
};

struct jit_link {
    uint32_t entry, older_plus_one;
};

DEFINE_HASH_MAP(jit_page_map, uint32_t)

struct jit_index {
    VECTOR(struct jit_entry) entries;
    VECTOR(struct jit_link) links;
    struct jit_page_map pages; /* For each page, 1 + the link to the newest entry on it. */
    struct arena names;
};

/* Add entries in the order in which they appeared. The name is copied, and need not end in NUL. */
void jit_index_add(struct jit_index *index, struct jit_entry entry, size_t name_length);

/* Returns the name that was valid at @time, or NULL if there was none or it could be either of two. */
const char *jit_index_find(const struct jit_index *index, uint64_t address, int64_t time);

size_t jit_index_memory(const struct jit_index *index);
void jit_index_deinit(struct jit_index *index);
