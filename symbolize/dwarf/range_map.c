#include "symbolize/dwarf/range_map.h"

#include "symbolize/search.h"

_Static_assert(sizeof(struct address_range) == 16, "sort_by_address() takes 16-byte items");

void range_map_finish(struct range_map *map)
{
    sort_by_address(map->ranges.items, map->ranges.count);
}

void range_map_deinit(struct range_map *map)
{
    vector_deinit(&map->ranges);
}

const struct address_range *range_map_find(const struct range_map *map, uint64_t address)
{
    const struct address_range *found = NULL;
    for (size_t i = COUNT_UP_TO(map->ranges.items, map->ranges.count, start, address); i--;) {
        const struct address_range *range = &map->ranges.items[i];
        if (found ? range->start != found->start : address - range->start >= map->largest)
            break;
        if (address_range_holds(range, address))
            found = range;
    }
    return found;
}
