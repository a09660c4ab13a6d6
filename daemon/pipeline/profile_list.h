/* Profiles on the heap, which pass from one part of the pipeline to the next. */
#pragma once

#include "lib/profile/profile.h"

struct profile_list {
    struct profile **items;
    size_t count, capacity;
};

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);
void profile_list_deinit(struct profile_list *list);
