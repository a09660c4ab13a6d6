#include "daemon/pipeline/profile_list.h"

struct profile *profile_create(void)
{
    struct profile *profile = memory_allocate(1, sizeof(*profile));
    profile_init(profile);
    return profile;
}

void profile_destroy(struct profile *profile)
{
    if (profile)
        profile_deinit(profile);
    free(profile);
}

void profile_list_deinit(struct profile_list *list)
{
    vector_for_each (profile, list)
        profile_destroy(*profile);
    vector_deinit(list);
}
