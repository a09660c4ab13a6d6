/*
 * A capture repeats a few thousand functions millions of times. The cache names each once, and
 * guesses that a function has the caller it had last time, which spares most lines from being parsed.
 */
#pragma once

#include "lib/import/importer.h"
#include "lib/import/perf_line.h"

struct perf_cache {
    struct importer *importer;
    VECTOR(uint32_t) entries; /* Of varying size, so that a hit touches little memory. */
    struct hash_index index;
    struct string_table modules;
    uint32_t last; /* The entry of the frame before, or 0 at the start of a stack. */
    bool is_java;
};

void perf_cache_init(struct perf_cache *cache, struct importer *importer);
void perf_cache_deinit(struct perf_cache *cache);

static inline void perf_cache_start_stack(struct perf_cache *cache, bool is_java)
{
    cache->last = 0;
    cache->is_java = is_java;
}

/* Both add a frame to the stack being read, and may overwrite its line. */
void perf_cache_push(struct perf_cache *cache, const struct perf_frame *frame);
void perf_cache_push_place(struct perf_cache *cache, struct slice address, struct slice place);
