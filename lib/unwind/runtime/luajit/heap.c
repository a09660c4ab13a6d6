#include "lib/unwind/runtime/luajit/heap.h"

enum {
    PAGE_BYTES = 4096,
    PAGE_COUNT = 61,
};

struct lua_page {
    uint64_t address;
    uint8_t bytes[PAGE_BYTES];
};

void lua_heap_deinit(struct lua_heap *heap)
{
    free(heap->pages);
    heap->pages = NULL;
}

static const uint8_t *read_page(struct lua_heap *heap, uint64_t address)
{
    if (!address)
        return NULL;
    if (!heap->pages)
        heap->pages = memory_allocate(PAGE_COUNT, sizeof(*heap->pages));
    struct lua_page *page = &heap->pages[address / PAGE_BYTES % PAGE_COUNT];
    if (page->address != address) {
        if (heap->pages_left <= 0)
            return NULL;
        heap->pages_left--;
        bool is_whole = target_memory_read(heap->memory, address, page->bytes, PAGE_BYTES);
        page->address = is_whole ? address : 0;
    }
    return page->address ? page->bytes : NULL;
}

bool lua_heap_read(struct lua_heap *heap, uint64_t address, void *bytes, size_t size)
{
    for (size_t done = 0, piece; done < size; done += piece) {
        size_t offset = (address + done) % PAGE_BYTES;
        const uint8_t *page = read_page(heap, address + done - offset);
        if (!page)
            return false;
        piece = size - done < PAGE_BYTES - offset ? size - done : PAGE_BYTES - offset;
        memcpy((uint8_t *)bytes + done, page + offset, piece);
    }
    return true;
}

bool lua_heap_object(struct lua_heap *heap, uint64_t address, uint8_t type, void *object, size_t size)
{
    return lua_heap_read(heap, address, object, size) &&
           ((const uint8_t *)object)[offsetof(struct lua_string, type)] == type;
}

bool lua_heap_string(struct lua_heap *heap, uint64_t address, struct lua_string *head, char *text,
                     size_t capacity)
{
    if (!lua_heap_object(heap, address, LUA_STRING, head, sizeof(*head)))
        return false;
    size_t length = head->length < capacity ? head->length : capacity - 1;
    if (!lua_heap_read(heap, address + sizeof(*head), text, length + 1) ||
        (length == head->length && text[length]))
        return false;
    text[length] = '\0';
    return true;
}
