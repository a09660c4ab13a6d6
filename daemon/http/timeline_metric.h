/* What a timeline can show. */
#pragma once

#include "lib/profile/counters.h"
#include "lib/store/smol.h"

struct timeline_metric {
    const char *name, *unit;
    const char *usual_key; /* The label to split by, or NULL for what only the whole host has. */
    enum history_stream stream;
    enum counter counter; /* In the stream of counters. */
};

extern const struct timeline_metric *const cpu_metric;

/* An option's setter, for a pointer to a metric. */
struct error *timeline_metric_set(void *field, const char *name);

/* Returns its position among the values of @windows, or -1. */
int timeline_metric_position(const struct timeline_metric *metric, const struct profile *windows);

/* Turns the @amount of windows that cover that many nanoseconds into its unit, rounded for showing. */
double timeline_metric_value(const struct timeline_metric *metric, double amount, int64_t covered);
