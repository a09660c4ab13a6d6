/*
 * The names and lines of one process's JavaScript functions. They are kept by identity, so a function is read
 * once however often it moves. Each thread has a heap of its own. Zeroed, the set is empty.
 */
#pragma once

#include "lib/unwind/runtime/function_cache.h"
#include "lib/unwind/runtime/v8/positions.h"

DEFINE_HASH_MAP(v8_lines_map, struct v8_lines *)

struct v8_functions {
    struct function_cache cache;
    struct v8_lines_map scripts;
    struct arena arena;
};

void v8_functions_deinit(struct v8_functions *functions);
size_t v8_functions_bytes(const struct v8_functions *functions);

/* Returns NULL if the function was unread, and has gone from where the sample found it. */
const struct cached_function *v8_functions_of_frame(struct v8_functions *functions,
                                                    const struct v8_heap *heap, const struct v8_frame *frame);

/* Whichever is at @shared now, or NULL. */
const struct cached_function *v8_functions_at(struct v8_functions *functions, const struct v8_heap *heap,
                                              uint64_t shared);

/* These give 0 if the line is not known. */
uint32_t v8_function_line_of_bytecode(const struct cached_function *function, int64_t offset);
uint32_t v8_function_line_of_character(const struct cached_function *function, int32_t character);

/* Whether that character of its script is part of @function. */
bool v8_function_holds(const struct cached_function *function, int32_t character);

/* Bytecode, or the baseline code or other holder that has taken its place. */
uint64_t v8_function_data(const struct v8_heap *heap, uint64_t shared);
