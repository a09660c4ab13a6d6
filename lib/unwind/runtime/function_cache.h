/*
 * What one process's interpreted functions are called. Names are read after the sample, and addresses are
 * reused, so each entry counts only for the stamp that the reader saw at that address.
 *
 * Zeroed, a cache is empty. All that it returns lasts until the next trim.
 */
#pragma once

#include "lib/base/arena.h"
#include "lib/unwind/unwinder.h"

struct cached_function {
    uint64_t address, stamp;
    const char *label; /* "NAME (FILE:LINE)", or just the name of one that has no file. */
    const char *file;  /* Or NULL. */
    uint32_t first_line;
    size_t detail_size;
    uint64_t detail[]; /* The runtime's own, such as a table of lines. */
};

DEFINE_HASH_MAP(cached_function_map, struct cached_function *)
DEFINE_HASH_MAP(cached_line_map, uint32_t)

struct function_cache {
    struct cached_function_map functions;
    struct cached_line_map lines;
    struct arena arena;
};

void function_cache_deinit(struct function_cache *cache);
size_t function_cache_bytes(const struct function_cache *cache);

/* Empties a cache that has outgrown its budget. Call it from the runtime's begin. */
void function_cache_trim(struct function_cache *cache);

/* Whether one sample has taken it so far beyond its budget that large details should be left out. */
bool function_cache_is_overfull(const struct function_cache *cache);

/* Returns NULL if it is not there. */
const struct cached_function *function_cache_find(const struct function_cache *cache, uint64_t address,
                                                  uint64_t stamp);

struct function_source {
    const char *name, *file; /* The file may be NULL. */
    uint32_t first_line;
    const void *detail;
    size_t detail_size;
};

/* Copies all of @source. */
const struct cached_function *function_cache_add(struct function_cache *cache, uint64_t address,
                                                 uint64_t stamp, struct function_source source);

/* A place to remember the line at @position in @function. It starts as 0, and lasts until the next call. */
uint32_t *function_cache_line(struct function_cache *cache, const struct cached_function *function,
                              uint64_t position);

/* @line was running, and --lines shows it in place of the first. It may be 0. */
static inline struct user_frame cached_function_frame(const struct cached_function *function, uint32_t line)
{
    return (struct user_frame){
        .is_generated = true, .name = function->label, .file = function->file, .line = line};
}
