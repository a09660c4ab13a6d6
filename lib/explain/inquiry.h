/* Asks history what changed: settles the period and the baseline, reads them, and builds the report. */
#pragma once

#include "lib/base/time_range.h"
#include "lib/explain/report.h"

struct inquiry_options {
    struct time_range_options period; /* The last minute by default. */
    const char *baseline_since, *baseline_until;
};

/* --baseline-since and --baseline-until, for a struct inquiry_options. */
extern const struct option_spec baseline_option_specs[];

struct history_reader {
    /* Adds the windows that overlap @range, if any, with their times. With @totals_only it may leave out
     * stacks. */
    struct error *(*read)(void *context, struct span range, bool totals_only, struct profile *profile);
    void *context;
};

struct inquiry {
    struct profile profile[SIDES]; /* The later one starts before the period: see struct comparison. */
    struct report report;          /* It has no command yet. */
};

/* Call inquiry_deinit() afterwards, even if this fails. */
struct error *inquiry_run(struct inquiry *inquiry, const struct inquiry_options *options,
                          const struct view *view, struct history_reader reader, int64_t now);
void inquiry_deinit(struct inquiry *inquiry);

/* Ends @words, which start `smolder why`, with what it takes to draw @report, and makes that its command. */
void inquiry_set_command(struct report *report, struct sink *words);
