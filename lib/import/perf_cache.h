/*
 * A capture repeats a few thousand functions millions of times. The cache names each once, and guesses
 * a line's function from a few of its bytes. Checking a guess costs less than parsing the line.
 */
#pragma once

#include "lib/import/importer.h"
#include "lib/import/perf_line.h"

enum {
    PERF_CACHE_BATCH = 64
};

/* A frame's line, as perf_take_padded_address() splits it. */
struct perf_place {
    struct slice address, place;
};

struct perf_cache {
    struct importer *importer;
    VECTOR(uint32_t) entries; /* Of varying size, so that a hit touches little memory. */
    struct hash_index index;
    uint32_t *guesses;
    struct string_table modules;
    bool is_java; /* Of the stack being read. */
};

void perf_cache_init(struct perf_cache *cache, struct importer *importer);
void perf_cache_deinit(struct perf_cache *cache);

/* Adds a frame to the stack being read, and may overwrite its line. */
void perf_cache_push(struct perf_cache *cache, const struct perf_frame *frame);

/* The same for up to PERF_CACHE_BATCH frames, whose waits for memory then overlap. */
void perf_cache_push_places(struct perf_cache *cache, const struct perf_place *lines, size_t count);
