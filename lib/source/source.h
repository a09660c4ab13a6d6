/*
 * A source is a ring of records that the kernel fills, in order of time: perf's on one CPU, or a BPF
 * program's. The merge reads them all alike.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct record_handler {
    void (*read)(void *context, const void *record, size_t size);
    void *context;
};

enum source_state {
    SOURCE_EMPTY, /* Up to the horizon. */
    SOURCE_READY,
    SOURCE_BUSY, /* Its next record is being written, and may be of any time. */
};

struct source {
    int fd; /* Becomes readable when the ring starts to fill. */

    /* These two run on either of the merge's threads. They must never wait, and touch only the ring. */
    enum source_state (*peek)(struct source *source, int64_t horizon);
    size_t (*take)(struct source *source, void *to); /* Returns the size, which may be less than promised. */

    int64_t clock_offset; /* Add it to the kernel's times, which ignore time namespaces. The merge sets it. */

    /* Set by a peek that finds a record. */
    int64_t next_time;
    size_t next_size;

    struct record_handler handler; /* Runs on the loader thread. */
};
