/* Turns the frames of `perf script` into a profile's, with the names that stackcollapse-perf.pl gives them.
 */
#pragma once

#include "lib/import/importer.h"
#include "lib/import/perf_line.h"

struct perf_names {
    struct importer *importer;
    struct text_cache known[2]; /* Positions in @chains. Java processes have their own. */
    VECTOR(frame_id) chains;    /* Runs of frames, innermost first, that each end in 0. */
};

void perf_names_init(struct perf_names *names, struct importer *importer);
void perf_names_deinit(struct perf_names *names);

/* Adds to the stack being read. Overwrites the line that @frame points into. */
void perf_names_push(struct perf_names *names, const struct perf_frame *frame, bool is_java);
