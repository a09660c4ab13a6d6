/* Time on the CPU as a stream: each tick of the clock counts as a sample, and for its period. */
#pragma once

#include "lib/collect/collector.h"

extern const struct sample_schema cpu_time_schema;

struct cpu_time {
    struct collector *collector;
    struct stream *stream;
    uint64_t period; /* Of one sample. One with a longer period counts as several. */
};

/* Adds the stream to @collector. */
struct cpu_time cpu_time_start(struct collector *collector, uint64_t period);

void cpu_time_add(const struct cpu_time *cpu_time, const struct event *sample);

/* For a replay of ticks and their side band. */
struct event_handler cpu_time_handler(struct cpu_time *cpu_time);
