#include "daemon/pipeline/heap_profile.h"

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
