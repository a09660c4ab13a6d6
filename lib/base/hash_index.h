/*
 * A hash index finds items that live in the caller's own array. It holds only each item's
 * id and 32 bits of its hash, so a probe rarely touches the array and growing never does.
 * Items cannot be removed. A zeroed index is empty.
 *
 *     struct hash_probe probe = hash_index_probe(&index, hash);
 *     for (uint32_t id; hash_probe_next(&probe, &id);)
 *         if (items[id] == wanted)
 *             return id;
 *     hash_index_insert(&index, &probe, new_id);
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/hash.h"

struct hash_slot {
    uint32_t hash;
    uint32_t id_plus_one;
};

struct hash_index {
    struct hash_slot *slots;
    uint32_t mask, count;
};

struct hash_probe {
    const struct hash_slot *slots;
    uint32_t mask, hash, position;
};

void hash_index_grow(struct hash_index *index);
void hash_index_deinit(struct hash_index *index);

static inline struct hash_probe hash_index_probe(const struct hash_index *index, uint64_t hash)
{
    return (struct hash_probe){index->slots, index->mask, (uint32_t)hash, (uint32_t)hash & index->mask};
}

/* Yields the next id whose hash matches. */
static inline bool hash_probe_next(struct hash_probe *probe, uint32_t *id)
{
    while (probe->slots && probe->slots[probe->position].id_plus_one) {
        struct hash_slot slot = probe->slots[probe->position];
        probe->position = (probe->position + 1) & probe->mask;
        if (slot.hash == probe->hash) {
            *id = slot.id_plus_one - 1;
            return true;
        }
    }
    return false;
}

/* Adds @id after @probe has run out of candidates. */
static inline void hash_index_insert(struct hash_index *index, const struct hash_probe *probe, uint32_t id)
{
    uint32_t position = probe->position;
    if (index->count >= index->mask - index->mask / 4) {
        hash_index_grow(index);
        position = probe->hash & index->mask;
        while (index->slots[position].id_plus_one)
            position = (position + 1) & index->mask;
    }
    index->slots[position] = (struct hash_slot){probe->hash, id + 1};
    index->count++;
}
