#include "lib/unwind/runtime/perf_map/jit_index.h"

#include "lib/base/text.h"

enum {
    PAGE_BITS = 14,
    LARGEST_CODE = 16 << 20,
    LONGEST_NAME = 1024,
    LONGEST_SEARCH = 4096
};

void jit_index_add(struct jit_index *index, struct jit_entry entry, size_t name_length)
{
    if (!entry.size || entry.size > LARGEST_CODE || entry.start > UINT64_MAX - entry.size || !name_length)
        return;
    entry.name =
        arena_copy(&index->names, entry.name, name_length < LONGEST_NAME ? name_length : LONGEST_NAME);
    for (uint64_t page = entry.start >> PAGE_BITS; page <= (entry.start + entry.size - 1) >> PAGE_BITS;
         page++) {
        uint32_t *newest = jit_page_map_put(&index->pages, page);
        vector_push(&index->links, (struct jit_link){(uint32_t)index->entries.count, *newest});
        *newest = (uint32_t)index->links.count;
    }
    vector_push(&index->entries, entry);
}

const char *jit_index_find(const struct jit_index *index, uint64_t address, int64_t time)
{
    const uint32_t *newest = jit_page_map_get(&index->pages, address >> PAGE_BITS);
    const char *name = NULL;
    for (uint32_t link = newest ? *newest : 0, steps = 0; link;
         link = index->links.items[link - 1].older_plus_one) {
        const struct jit_entry *entry = &index->entries.items[index->links.items[link - 1].entry];
        if (++steps > LONGEST_SEARCH)
            return NULL;
        if (address - entry->start >= entry->size || time < entry->earliest)
            continue;
        if (name && !text_equals(name, entry->name))
            return NULL;
        name = entry->name;
        if (time >= entry->latest)
            break;
    }
    return name;
}

size_t jit_index_memory(const struct jit_index *index)
{
    return index->names.size + index->entries.count * sizeof(struct jit_entry) +
           index->links.count * sizeof(struct jit_link) +
           index->pages.size * sizeof(struct jit_page_map_entry);
}

void jit_index_deinit(struct jit_index *index)
{
    vector_deinit(&index->entries);
    vector_deinit(&index->links);
    jit_page_map_deinit(&index->pages);
    arena_deinit(&index->names);
}
