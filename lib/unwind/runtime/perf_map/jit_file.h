/*
 * Follows a file in which a runtime lists its generated code, as it grows or is rewritten:
 * a perf map, with a line of "START SIZE name" for each function, or a binary jitdump.
 */
#pragma once

#include "lib/process/held_file.h"
#include "lib/unwind/runtime/perf_map/jit_index.h"

/* Zeroed, it has read nothing. */
struct jit_file {
    struct jit_index index;
    bool is_dump;
    bool is_behind;     /* More is waiting than one read takes, so the index may be out of date. */
    uint64_t offset;    /* Of the first record that has not been read. */
    uint64_t tail_hash; /* Of the bytes before that, which change when the file is rewritten. */
    int64_t read_at;    /* Monotonic. */
};

/* Reads what is new in @source, which is untrusted. Returns 0, or an errno and is then behind. */
int jit_file_update(struct jit_file *file, const struct held_file *source);
