/*
 * One process's compiled JavaScript. Code is found from an address inside
 * it, because a closure need not point at the code that is running: that may have been entered in mid-loop,
 * or given up since. Each keeps a copy of its instructions, which shows whether a sample was in this very
 * code. Zeroed, the set is empty.
 */
#pragma once

#include "lib/unwind/runtime/v8/code.h"

DEFINE_HASH_MAP(v8_time_map, int64_t)

struct v8_code_cache {
    VECTOR(struct v8_code *) sorted;
    struct v8_time_map failures; /* When each stretch of addresses was last read in vain. */
    size_t bytes;
};

/* Their functions are those of the set that they were found with, so the two are emptied together. */
void v8_code_cache_deinit(struct v8_code_cache *codes);
size_t v8_code_cache_bytes(const struct v8_code_cache *codes);

/* A place where a sample showed @function to be running. */
struct v8_site {
    const struct cached_function *function;
    const struct v8_frame *frame;
    uint64_t pc;
    bool is_interrupted;
    int64_t time;
};

/* Returns NULL unless the code there is that function's. It lasts until the next call. */
const struct v8_code *v8_code_cache_find(struct v8_code_cache *codes, struct v8_functions *functions,
                                         const struct v8_heap *heap, struct v8_site site);
