#include "lib/collect/shortfall.h"

static void note(struct profile *profile, enum quality_counter counter, const char *cause, const char *remedy,
                 uint64_t count)
{
    profile->quality[counter] += count;
    if (count)
        profile_add_note(profile, counter, NULL, cause, remedy, count);
}

void shortfall_note_full_ring(struct profile *profile, const char *remedy, uint64_t count)
{
    note(profile, QUALITY_LOST, "a ring filled up before it was read",
         remedy ? remedy
                : "Lower the rate with -F, or allow larger rings: run with sudo, or raise ulimit -l.",
         count);
}

void shortfall_note_throttling(struct profile *profile, uint64_t count)
{
    note(profile, QUALITY_THROTTLED, "the kernel throttled sampling",
         "Lower the rate with -F, or raise kernel.perf_event_max_sample_rate.", count);
}

void shortfall_note_skipping(struct profile *profile, uint64_t count)
{
    note(profile, QUALITY_LOST, "samples came faster than their stacks could be walked",
         "Lower the rate with -F. A starved host, or programs on a slow file system, can do that too.",
         count);
}

void shortfall_note_unwatched(struct profile *profile, uint64_t count)
{
    note(profile, QUALITY_LOST, "part of the target ran where no event was watching", NULL, count);
}
