#include "symbolize/search.h"

#include <stdint.h>
#include <string.h>

#include "lib/base/memory.h"
#include "lib/base/scope.h"

enum {
    RADIX_MINIMUM = 48
};

struct __attribute__((may_alias)) item {
    uint64_t address, rest;
};

static void insertion_sort(struct item *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct item item = items[i];
        size_t at = i;
        for (; at && items[at - 1].address > item.address; at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}

static void distribute(const struct item *from, struct item *to, size_t count, unsigned shift)
{
    size_t next[257] = {0};
    for (size_t i = 0; i < count; i++)
        next[(from[i].address >> shift & 0xff) + 1]++;
    for (size_t digit = 1; digit < 256; digit++)
        next[digit] += next[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[next[from[i].address >> shift & 0xff]++] = from[i];
}

/* A radix sort. The addresses of one file differ in three or four bytes, so it beats qsort severalfold. */
void sort_by_address(void *items, size_t count)
{
    struct item *from = items;
    if (count < RADIX_MINIMUM) {
        insertion_sort(from, count);
        return;
    }
    uint64_t varying = 0, disorder = 0;
    for (size_t i = 1; i < count; i++) {
        varying |= from[i].address ^ from[0].address;
        disorder |= from[i].address < from[i - 1].address;
    }
    if (!disorder)
        return;
    SCOPED_FREE struct item *spare = memory_resize(NULL, count, sizeof(*spare));
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!(varying >> shift & 0xff))
            continue;
        struct item *to = from == spare ? items : spare;
        distribute(from, to, count, shift);
        from = to;
    }
    if (from == spare)
        memcpy(items, spare, count * sizeof(*spare));
}
