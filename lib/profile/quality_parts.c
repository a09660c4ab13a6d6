#include "lib/profile/quality_parts.h"

void cpu_audit_add(struct cpu_audit *sum, struct cpu_audit more)
{
    sum->sampled += more.sampled;
    sum->missed += more.missed;
}

struct quality_part quality_of_profile(const struct profile *profile)
{
    struct quality_part whole = {.span = profile_extent(profile), .audit = profile->audit};
    memcpy(whole.counters, profile->quality, sizeof(whole.counters));
    return whole;
}

size_t quality_find_part(const struct profile *profile, int64_t time)
{
    size_t low = 0, high = profile->parts.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (profile->parts.items[middle].span.start < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct quality_part quality_in_range(const struct profile *profile, struct span range)
{
    struct quality_part sum = {0};
    int64_t start = profile->spans.count ? profile->spans.items[0].start : 0;
    if (!profile->parts.count && start >= range.start && start < range.end)
        return quality_of_profile(profile);
    for (size_t i = quality_find_part(profile, range.start);
         i < profile->parts.count && profile->parts.items[i].span.start < range.end; i++)
        quality_part_add(&sum, &profile->parts.items[i]);
    return sum;
}

void quality_part_add(struct quality_part *sum, const struct quality_part *more)
{
    if (!sum->span.end || (more->span.end && more->span.start < sum->span.start))
        sum->span.start = more->span.start;
    if (more->span.end > sum->span.end)
        sum->span.end = more->span.end;
    for (size_t counter = 0; counter < QUALITY_COUNTERS; counter++)
        sum->counters[counter] += more->counters[counter];
    cpu_audit_add(&sum->audit, more->audit);
}

static int compare_starts(const void *left_item, const void *right_item)
{
    const struct quality_part *left = left_item, *right = right_item;
    return COMPARE(left->span.start, right->span.start);
}

/* Merges from the end, so that each listed part moves at most once, however the two interleave. */
static void insert_parts(struct profile *profile, const struct quality_part *parts, size_t count)
{
    VECTOR(struct quality_part) added = {0};
    for (size_t i = 0; i < count; i++)
        if (parts[i].span.end)
            vector_push(&added, parts[i]);
    vector_sort(&added, compare_starts);
    size_t listed = profile->parts.count;
    vector_for_each (part, &added)
        vector_push(&profile->parts, *part);
    struct quality_part *all = profile->parts.items;
    for (size_t left = added.count; left;) {
        size_t place = listed + left - 1;
        bool is_later = listed && compare_starts(&all[listed - 1], &added.items[left - 1]) > 0;
        all[place] = is_later ? all[--listed] : added.items[--left];
    }
    vector_deinit(&added);
}

void profile_add_quality(struct profile *profile, const struct quality_part *whole,
                         const struct quality_part *parts, size_t count)
{
    /* A mere copy of a window lists no parts, so its counters and its span may still be changed. */
    bool is_copy = !profile->spans.count && !profile->parts.count;
    if (!is_copy && !profile->parts.count) {
        struct quality_part own = quality_of_profile(profile);
        insert_parts(profile, &own, 1);
    }
    if (!is_copy && !count)
        insert_parts(profile, whole, 1);
    insert_parts(profile, parts, count);
    for (size_t counter = 0; counter < QUALITY_COUNTERS; counter++)
        profile->quality[counter] += whole->counters[counter];
    cpu_audit_add(&profile->audit, whole->audit);
}

/* By its middle, since neighbours may overlap by a hair. */
static bool is_within(struct span inner, struct span outer)
{
    int64_t middle = inner.start + (inner.end - inner.start) / 2;
    return middle >= outer.start && middle < outer.end;
}

static void drop_notes_on_empty_counters(struct profile *profile)
{
    size_t kept = 0;
    vector_for_each (note, &profile->notes)
        if (note->counter == QUALITY_SAMPLES || profile->quality[note->counter])
            profile->notes.items[kept++] = *note;
    profile->notes.count = kept;
}

void profile_narrow_quality(struct profile *profile)
{
    struct span extent = profile_extent(profile);
    struct quality_part sum = {0};
    size_t kept = 0;
    vector_for_each (part, &profile->parts)
        if (is_within(part->span, extent) || is_within(extent, part->span)) {
            quality_part_add(&sum, part);
            profile->parts.items[kept++] = *part;
        }
    if (kept == profile->parts.count)
        return;
    profile->parts.count = kept;
    memcpy(profile->quality, sum.counters, sizeof(profile->quality));
    profile->audit = sum.audit;
    drop_notes_on_empty_counters(profile);
}
