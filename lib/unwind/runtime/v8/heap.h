/* Reads the objects of a running V8, as they are now. */
#pragma once

#include "lib/base/cursor.h"
#include "lib/unwind/runtime/v8/bpf/stamp.h"
#include "lib/unwind/runtime/v8/layout.h"
#include "lib/unwind/target_memory.h"

enum {
    V8_BLOCK_BYTES = 256,
    V8_BLOCK_COUNT = 128,
};

/* What has been read for one sample. Naming a function takes dozens of words, from few places. */
struct v8_blocks {
    uint64_t addresses[V8_BLOCK_COUNT];
    uint8_t bytes[V8_BLOCK_COUNT][V8_BLOCK_BYTES];
};

struct v8_heap {
    struct target_memory *memory;
    const struct v8_layout *layout;
    struct v8_blocks *blocks;
};

/* Has later reads go to the process again. */
static inline void v8_heap_forget(const struct v8_heap *heap)
{
    memset(heap->blocks->addresses, 0, sizeof(heap->blocks->addresses));
}

bool v8_heap_read(const struct v8_heap *heap, uint64_t address, void *bytes, size_t size);

/* Gives 0 on failure. */
uint64_t v8_heap_field(const struct v8_heap *heap, uint64_t object, size_t offset);
uint16_t v8_heap_type(const struct v8_heap *heap, uint64_t object);

/* Gives 0 beyond the array's end. A weak reference is made an ordinary one. */
uint64_t v8_heap_element(const struct v8_heap *heap, uint64_t array, size_t index);

/* Returns a copy of an array's bytes, which start at @header, with a cursor over them. Or NULL. */
uint8_t *v8_heap_bytes(const struct v8_heap *heap, uint64_t array, size_t header, struct cursor *cursor);

bool v8_heap_stamp(const struct v8_heap *heap, uint64_t shared, struct v8_stamper *stamper);

struct v8_text_handler {
    void (*take)(void *context, const uint16_t *units, size_t count);
    void *context;
};

/* Hands over the first @limit UTF-16 units of @string, in order. Returns false if any are missing. */
bool v8_heap_scan_string(const struct v8_heap *heap, uint64_t string, size_t limit,
                         struct v8_text_handler handler);

/* Returns UTF-8, cut to a length that suits a name. It is NULL on failure, and "" for what is no string. */
char *v8_heap_text(const struct v8_heap *heap, uint64_t string);
