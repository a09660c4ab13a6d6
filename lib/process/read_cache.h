/*
 * A held file that is not open costs a trip to a worker for every read, and on NFS or FUSE several to the
 * server. Unwinding makes thousands of small reads in a few sections, so those are read in large blocks,
 * which all files share. It is for one thread. Zero it first.
 */
#pragma once

#include "lib/process/held_file.h"

enum {
    READ_CACHE_BLOCK_BYTES = 32 << 10,
    READ_CACHE_BLOCKS = 64,
};

struct read_cache {
    struct cached_block {
        uint64_t file_id, start;
        uint64_t used_at; /* Or 0 while it is empty. */
        size_t size;
        char *bytes;
    } blocks[READ_CACHE_BLOCKS];
    uint64_t clock, trimmed_at;
};

void read_cache_deinit(struct read_cache *cache);

/* As held_file_read(), with a brief timeout. No other file may ever have had @file_id. */
int read_cache_read(struct read_cache *cache, const struct held_file *file, uint64_t file_id, void *bytes,
                    size_t size, uint64_t offset);

/* Frees the blocks that have gone unused since the last call. */
void read_cache_trim(struct read_cache *cache);
