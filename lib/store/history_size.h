/* How much history there may be, and how much there is. */
#pragma once

#include "lib/base/clock.h"
#include "lib/store/stream.h"

#define HISTORY_DEFAULT_RETAIN (SECOND * 7 * 24 * 3600)
#define HISTORY_DEFAULT_MAX_DISK (UINT64_C(1) << 30)

/* Zero stands for the default. */
struct history_limits {
    int64_t retain;
    uint64_t max_disk;
};

struct history_survey {
    enum history_stream stream;
    VECTOR(struct span) covered; /* Sorted, with gaps between them. */
    int64_t recorded;            /* The sum of all segments' lengths. */
    uint64_t bytes;
    size_t segments, compacted_segments, damaged_segments;
    double bytes_per_second; /* Over the latest hour, before compaction. 0 if unknown. */
};

/* How far the writer of a stream has come: a segment's number, and its size. */
struct history_mark {
    uint64_t segment, size;
};
