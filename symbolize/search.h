/* Sorting and searching the tables of addresses that symbolization is made of. */
#pragma once

#include <stddef.h>

/* How many of @items, which are sorted by @field, have a @field of at most @key. */
#define COUNT_UP_TO(items, count, field, key)                                 \
    ({                                                                        \
        size_t low_ = 0, left_ = (count);                                     \
        for (; left_ > 1; left_ -= left_ / 2)                                 \
            low_ += (items)[low_ + left_ / 2].field <= (key) ? left_ / 2 : 0; \
        low_ + (left_ && (items)[low_].field <= (key));                       \
    })

/* Sorts 16-byte items that begin with a 64-bit address. Equal ones keep their order. */
void sort_by_address(void *items, size_t count);
