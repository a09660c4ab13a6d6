/* V8's tables of source positions, which bytecode and optimized code both have. */
#pragma once

#include "lib/unwind/runtime/v8/heap.h"

enum {
    V8_ARRAY_BYTES = 16
};

/* What the code from @offset on stands for. */
struct v8_position {
    int64_t offset;
    uint64_t packed;
};

/* In the source of the script, or -1. */
static inline int32_t v8_position_character(uint64_t packed)
{
    return packed & 1 ? -1 : (int32_t)(packed >> 1 & ((1 << 30) - 1)) - 1;
}

/* The number of the inlined call that it is in, from 1. Or 0. */
static inline uint16_t v8_position_inlining(uint64_t packed)
{
    return (uint16_t)(packed >> 31);
}

/* Before the first row, which is that of the function's entry. */
#define V8_FIRST_POSITION ((struct v8_position){.offset = -1})

/* Each row holds two differences from the one before. */
static inline bool v8_position_next(const struct v8_heap *heap, struct cursor *table,
                                    struct v8_position *position)
{
    if (!table->left)
        return false;
    position->offset += (uint32_t)cursor_uleb128(table) >> heap->layout->version->position_flag_bits;
    uint64_t zigzag = cursor_uleb128(table);
    position->packed += zigzag >> 1 ^ -(zigzag & 1);
    return !table->failed;
}

/* A row as it is kept. */
struct v8_row {
    int32_t offset;
    uint32_t line; /* Or 0. */
    uint32_t inlining;
};

/* The last of the @count rows that starts at or before @offset, or an empty one. */
static inline struct v8_row v8_row_at(const struct v8_row *rows, size_t count, int64_t offset)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (rows[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? rows[low - 1] : (struct v8_row){0};
}
