/* A range map finds which of many address ranges holds an address. A zeroed map is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/vector.h"

struct address_range {
    uint64_t start;
    uint32_t size;
    uint32_t id;
};

struct range_map {
    VECTOR(struct address_range) ranges;
    uint32_t largest;
};

static inline bool address_range_holds(const struct address_range *range, uint64_t address)
{
    return address - range->start < range->size;
}

/* Ignores a range that is empty or absurdly large. */
static inline void range_map_add(struct range_map *map, uint64_t start, uint64_t end, uint32_t id)
{
    if (start >= end || end - start > UINT32_MAX)
        return;
    vector_push(&map->ranges, (struct address_range){start, (uint32_t)(end - start), id});
    if (end - start > map->largest)
        map->largest = (uint32_t)(end - start);
}

/* Call after adding and before finding. */
void range_map_finish(struct range_map *map);
void range_map_deinit(struct range_map *map);

/* Of overlapping ranges it picks the one that starts last, and of those the one added first. */
const struct address_range *range_map_find(const struct range_map *map, uint64_t address);
