/* Asks history what changed: settles the period and the baseline, reads them, and builds the report. */
#pragma once

#include "lib/base/time_range.h"
#include "lib/explain/report.h"
#include "lib/store/smol.h"

struct inquiry_options {
    struct time_range_options period; /* The last minute by default. */
    const char *baseline_since, *baseline_until;
};

/* --baseline-since and --baseline-until, for a struct inquiry_options. */
extern const struct option_spec baseline_option_specs[];

struct inquiry {
    struct profile profile[SIDES]; /* The later one starts before the period: see struct comparison. */
    struct report report;          /* It has no command yet. */
};

/* Call inquiry_deinit() afterwards, even if this fails. */
struct error *inquiry_run(struct inquiry *inquiry, const struct inquiry_options *options,
                          const struct view *view, struct stream_reader reader, int64_t now);

/* Builds the report from the two profiles, which the caller has read from files and named in the report. */
struct error *inquiry_compare_files(struct inquiry *inquiry, const struct view *view);
void inquiry_deinit(struct inquiry *inquiry);

/* Ends @words, which start `smolder why`, with what it takes to draw @report, and makes that its command. */
void inquiry_set_command(struct report *report, struct sink *words);
