#include "lib/base/hash_index.h"

#include "lib/base/memory.h"

void hash_index_grow(struct hash_index *index)
{
    size_t old_size = index->slots ? (size_t)index->mask + 1 : 0;
    size_t size = old_size ? old_size * 2 : 64;
    struct hash_slot *slots = memory_allocate(size, sizeof(*slots));
    uint32_t mask = (uint32_t)(size - 1);
    for (size_t i = 0; i < old_size; i++) {
        if (!index->slots[i].id_plus_one)
            continue;
        uint32_t position = index->slots[i].hash & mask;
        while (slots[position].id_plus_one)
            position = (position + 1) & mask;
        slots[position] = index->slots[i];
    }
    free(index->slots);
    index->slots = slots;
    index->mask = mask;
}

void hash_index_deinit(struct hash_index *index)
{
    free(index->slots);
    *index = (struct hash_index){0};
}
