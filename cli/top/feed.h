/* Where `top` gets its profiles: from a file once, or at each interval from the daemon or its own sampling.
 */
#pragma once

#include "cli/io/fetch.h"
#include "cli/top/live_sampler.h"
#include "lib/import/import.h"

struct feed_options {
    const char *file; /* Or NULL. */
    struct import_options input;
    struct fetch_source source;
    struct fetch_kind kind;
    struct target target;
    struct sampling_options sampling;
    int64_t interval;
};

/* A zeroed feed may be deinitialized. */
struct feed {
    const struct feed_options *options;
    struct kind_options kind_options;
    struct live_sampler *sampler;
    struct symbolizer *symbolizer;
    int timer_fd;
    bool ended;
};

/* Unless it samples by itself, the target becomes filters in @view. */
struct error *feed_init(struct feed *feed, const struct feed_options *options, struct view *view);
void feed_deinit(struct feed *feed);

/* Readable when the next profile is due. -1 once there will be no more. */
int feed_fd(const struct feed *feed);

/* Fills @profile, which is new. */
struct error *feed_read(struct feed *feed, struct profile *profile);
