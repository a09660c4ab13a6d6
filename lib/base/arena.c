#include "lib/base/arena.h"

#include <string.h>

#include "lib/base/memory.h"

enum {
    SMALLEST_BLOCK = 4096,
    LARGEST_BLOCK = 1 << 20,
    ALIGNMENT = 8
};

struct arena_block {
    struct arena_block *previous;
    char bytes[];
};

void *arena_allocate(struct arena *arena, size_t size)
{
    size = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (size > arena->left || !arena->next) {
        size_t block_size = arena->size < LARGEST_BLOCK ? arena->size + SMALLEST_BLOCK : LARGEST_BLOCK;
        if (block_size < size)
            block_size = size;
        struct arena_block *block = memory_resize(NULL, sizeof(*block) + block_size, 1);
        block->previous = arena->blocks;
        arena->blocks = block;
        arena->next = block->bytes;
        arena->left = block_size;
        arena->size += block_size;
    }
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

char *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    char *copy = arena_allocate(arena, size + 1);
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

void arena_deinit(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->previous;
        free(block);
    }
    *arena = (struct arena){0};
}
