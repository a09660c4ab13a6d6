/* The recorder's side of a kind. With no kind, each call does what time on the CPU needs. */
#pragma once

#include "lib/collect/kind.h"
#include "lib/source/perf/source.h"

struct kind_run {
    const struct kind *kind; /* Or NULL. */
    struct kind_setting setting;
    void *state;
    int usual_nice;
    bool started;
};

/* Fill in @kind and the first part of @setting before. */
struct error *kind_run_init(struct kind_run *run);
void kind_run_deinit(struct kind_run *run);

/* Puts the kind between a perf source that is about to be created and @collector. */
void kind_run_connect(struct kind_run *run, struct perf_source_options *options, struct collector *collector);

struct error *kind_run_start(struct kind_run *run, struct perf_source *source);

/* These act on both sources, and stand for perf_source_drain() and perf_source_stop(). */
void kind_run_drain(struct kind_run *run, struct perf_source *source);
void kind_run_stop(struct kind_run *run, struct perf_source *source);

void kind_run_describe(struct kind_run *run, struct profile *profile);
