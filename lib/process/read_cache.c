#include "lib/process/read_cache.h"

#include <errno.h>
#include <string.h>

#include "lib/base/memory.h"
#include "lib/base/scope.h"

enum {
    LARGEST_CACHED_READ = 4096 /* A larger one is a table or a scan, and is not read again. */
};

static void drop_until(struct read_cache *cache, uint64_t time)
{
    for (struct cached_block *block = cache->blocks; block < cache->blocks + READ_CACHE_BLOCKS; block++)
        if (block->used_at <= time) {
            free(block->bytes);
            *block = (struct cached_block){0};
        }
}

void read_cache_deinit(struct read_cache *cache)
{
    drop_until(cache, UINT64_MAX);
}

void read_cache_trim(struct read_cache *cache)
{
    drop_until(cache, cache->trimmed_at);
    cache->trimmed_at = cache->clock;
}

static int find_block(struct read_cache *cache, const struct held_file *file, uint64_t file_id,
                      uint64_t start, struct cached_block **found)
{
    struct cached_block *oldest = cache->blocks;
    for (struct cached_block *block = cache->blocks; block < cache->blocks + READ_CACHE_BLOCKS; block++) {
        if (block->used_at && block->file_id == file_id && block->start == start) {
            *found = block;
            return 0;
        }
        if (block->used_at < oldest->used_at)
            oldest = block;
    }
    char *bytes = oldest->bytes ? oldest->bytes : memory_resize(NULL, 1, READ_CACHE_BLOCK_BYTES);
    *oldest = (struct cached_block){file_id, start, .size = READ_CACHE_BLOCK_BYTES, .bytes = bytes};
    *found = oldest;
    return held_file_read_some(file, DEADLINE_BRIEF, bytes, &oldest->size, start);
}

int read_cache_read(struct read_cache *cache, const struct held_file *file, uint64_t file_id, void *bytes,
                    size_t size, uint64_t offset)
{
    if (held_file_is_open(file) || size > LARGEST_CACHED_READ)
        return held_file_read(file, DEADLINE_BRIEF, bytes, size, offset);
    while (size) {
        struct cached_block *block;
        size_t skipped = offset % READ_CACHE_BLOCK_BYTES;
        int error = find_block(cache, file, file_id, offset - skipped, &block);
        if (error)
            return error;
        block->used_at = ++cache->clock;
        if (block->size <= skipped)
            return ENODATA;
        size_t count = size < block->size - skipped ? size : block->size - skipped;
        bytes = mempcpy(bytes, block->bytes + skipped, count);
        size -= count;
        offset += count;
    }
    return 0;
}
