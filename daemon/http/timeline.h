/*
 * A timeline is one metric over time, by the values of one label, and for CPU use by CPU too. Its buckets
 * are runs of whole windows, so that asking history for a bucket's range gives the very samples that the
 * bucket counts.
 */
#pragma once

#include "daemon/http/timeline_metric.h"
#include "lib/profile/quality.h"
#include "lib/profile/view.h"

struct timeline_bucket {
    struct span span;
    int64_t covered; /* The time that was sampled. */
    struct cpu_audit audit;
};

/* A run of windows whose samples fall short of what ran. */
struct timeline_shortfall {
    enum shortfall kind;
    struct quality_part part;
};

struct timeline {
    struct span range;
    int64_t step;    /* Windows in one such slot of the clock share a bucket, unless a gap parts them. */
    const char *key; /* The label, or NULL for a metric of the host. Not owned. */
    const struct timeline_metric *metric;
    bool names_metric; /* The JSON then has the members that suit every metric. */
    VECTOR(struct timeline_bucket) buckets;
    VECTOR(struct span) covered;
    VECTOR(struct timeline_shortfall) shortfalls;
    int64_t latest_start; /* Of the windows added so far. */
    /* A row's time is its bucket's position, and its one label is its series. Values: busy, softirq. */
    struct profile by_label, by_cpu;
};

void timeline_init(struct timeline *timeline, struct span range, int64_t step, const char *key);
void timeline_deinit(struct timeline *timeline);

/* Call it before anything is added. Without it, the metric is CPU use. */
void timeline_choose_metric(struct timeline *timeline, const struct timeline_metric *metric);

/* Adds the samples that @view keeps. Call it in order of time: a window that comes again is skipped. */
void timeline_add(struct timeline *timeline, const struct profile *windows, const struct view *view);

size_t timeline_memory(const struct timeline *timeline);

/* All but the @limit largest series are summed as "other". docs/web.md describes the JSON. */
void timeline_write_json(const struct timeline *timeline, size_t limit, struct sink *sink);
