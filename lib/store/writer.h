/*
 * A writer turns windows into the bytes of one .smol file. It remembers the names and stacks that
 * it has written, so a later window adds only what is new. Its sinks must be in memory.
 */
#pragma once

#include "lib/store/block.h"

struct table_sizes {
    size_t strings, label_sets, modules, frames, stacks;
};

struct smol_writer {
    struct profile tables; /* In history, its rows are the sum of all windows. */
    struct table_sizes written;
    uint64_t size; /* Of the file so far. */
    struct span extent;
    size_t windows, rows;
    /*
     * Leave addresses out, give every row its window's time, keep a sum, and write the first tables
     * twice, as most later windows depend on them.
     */
    bool for_history;
    bool sum_failed;
    ZSTD_CCtx *compressor;
};

void smol_writer_init(struct smol_writer *writer);
void smol_writer_deinit(struct smol_writer *writer);

void smol_writer_add(struct smol_writer *writer, const struct profile *window, struct sink *sink);

/* After the last window. Writes nothing unless that saves readers much work. */
void smol_writer_add_sum(struct smol_writer *writer, struct sink *sink);

/* Writes the end block of a file that is @size bytes long so far. */
void smol_write_end(uint64_t size, struct span extent, unsigned tier, struct sink *sink);
