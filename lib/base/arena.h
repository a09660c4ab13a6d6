/* An arena hands out memory that never moves and is freed all at once. A zeroed arena is empty. */
#pragma once

#include <stddef.h>

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left;
    size_t size; /* Bytes taken from the allocator, for budgets. */
};

/* Returns @size bytes, aligned to 8 and not zeroed. */
void *arena_allocate(struct arena *arena, size_t size);

/* Copies @size bytes and adds a NUL after them. */
char *arena_copy(struct arena *arena, const void *bytes, size_t size);

void arena_deinit(struct arena *arena);
