#include "lib/unwind/runtime/function_cache.h"

#include <inttypes.h>

#include "lib/base/scope.h"

enum {
    MEMORY_BUDGET = 4 << 20
};

void function_cache_deinit(struct function_cache *cache)
{
    cached_function_map_deinit(&cache->functions);
    cached_line_map_deinit(&cache->lines);
    arena_deinit(&cache->arena);
    *cache = (struct function_cache){0};
}

size_t function_cache_bytes(const struct function_cache *cache)
{
    return cache->arena.size + cache->functions.size * sizeof(*cache->functions.entries) +
           cache->lines.size * sizeof(*cache->lines.entries);
}

void function_cache_trim(struct function_cache *cache)
{
    if (function_cache_bytes(cache) > MEMORY_BUDGET)
        function_cache_deinit(cache);
}

bool function_cache_is_overfull(const struct function_cache *cache)
{
    return function_cache_bytes(cache) > (size_t)2 * MEMORY_BUDGET;
}

const struct cached_function *function_cache_find(const struct function_cache *cache, uint64_t address,
                                                  uint64_t stamp)
{
    struct cached_function **slot = cached_function_map_get(&cache->functions, hash_pair(address, stamp));
    return slot && (*slot)->address == address && (*slot)->stamp == stamp ? *slot : NULL;
}

static const char *keep_text(struct function_cache *cache, const char *text)
{
    return text ? arena_copy(&cache->arena, text, strlen(text)) : NULL;
}

const struct cached_function *function_cache_add(struct function_cache *cache, uint64_t address,
                                                 uint64_t stamp, struct function_source source)
{
    SCOPED_FREE char *label =
        source.file ? string_format("%s (%s:%" PRIu32 ")", source.name, source.file, source.first_line)
                    : string_copy(source.name);
    struct cached_function *function = arena_allocate(&cache->arena, sizeof(*function) + source.detail_size);
    *function = (struct cached_function){.address = address,
                                         .stamp = stamp,
                                         .label = keep_text(cache, label),
                                         .file = keep_text(cache, source.file),
                                         .first_line = source.first_line,
                                         .detail_size = source.detail_size};
    if (source.detail_size)
        memcpy(function->detail, source.detail, source.detail_size);
    return *cached_function_map_put(&cache->functions, hash_pair(address, stamp)) = function;
}

uint32_t *function_cache_line(struct function_cache *cache, const struct cached_function *function,
                              uint64_t position)
{
    return cached_line_map_put(&cache->lines, hash_pair((uintptr_t)function, position));
}
