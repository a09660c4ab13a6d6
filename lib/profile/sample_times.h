/*
 * When each sample was taken, to the millisecond, and what it added to which row. Rows sum samples up, and
 * this keeps them apart: in two to four bytes each, while their values repeat. A zeroed one is empty.
 */
#pragma once

#include "lib/base/cursor.h"
#include "lib/profile/profile.h"

struct timed_sample {
    int64_t time;
    size_t row;
    uint64_t count; /* How many samples it counts as. */
    double values[PROFILE_MAX_VALUES];
};

struct sample_times {
    size_t value_count; /* Set it before the first sample. */
    int64_t origin;     /* The first sample's time. Changing it moves them all. */
    uint64_t untimed;   /* Samples that the rows have, and that there was no room for here. */
    VECTOR(uint8_t) bytes;
    struct timed_sample last; /* Its time is in milliseconds from @origin. */
};

void sample_times_deinit(struct sample_times *times);

/* Once one sample would pass @max_bytes, it and all later ones are only counted as untimed. */
void sample_times_add(struct sample_times *times, const struct timed_sample *sample, size_t max_bytes);

struct sample_times_reader {
    const struct sample_times *times;
    struct cursor rest;
    struct timed_sample sample;
};

struct sample_times_reader sample_times_read(const struct sample_times *times);

/* Returns the samples in the order in which they were added, and then NULL. */
const struct timed_sample *sample_times_next(struct sample_times_reader *reader);
