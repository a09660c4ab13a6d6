/* Reads the streams of history around a period, as signals and their episodes. Private to lib/explain. */
#pragma once

#include "lib/explain/episodes.h"
#include "lib/store/smol.h"

struct evidence {
    struct signal_set signals;
    struct episode_list episodes;
    VECTOR(char *) notes;     /* On what could not be read. */
    struct profile uncounted; /* Only notes, on the counters that the host lacked. */
};

void evidence_init(struct evidence *evidence);
void evidence_deinit(struct evidence *evidence);

/* When its last window ends, or 0. */
int64_t evidence_end(const struct evidence *evidence);

/* Covers both @spans, or the hour before the period if the baseline is zeroes. Only CPU time is required. */
struct error *evidence_gather(struct evidence *evidence, struct stream_reader reader, const struct view *view,
                              const struct span *spans);
