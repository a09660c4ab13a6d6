/*
 * Replays a made-up host through the real collector and symbolizer. Its samples are drawn at random
 * from a mix of loads, so they are as noisy as real ones. Use it in a SYMBOL_TEST.
 */
#pragma once

#include "lib/explain/inquiry.h"

#define SIMULATED_START (INT64_C(1798168320) * 1000000000)

enum load_style {
    LOAD_STEP,   /* Changes at once. */
    LOAD_RAMP,   /* Changes evenly, from the first window of the change to the last. */
    LOAD_FORKS,  /* A step, in which each sample is a new process. */
    LOAD_BURSTS, /* Runs in a third of the windows, at three times its level. */
};

struct load {
    const char *comm; /* "swapper" is the idle task. */
    const char
        *stack; /* "main;read;vfs_read_[k]". A last frame of "*" is any of a hundred small functions. */
    double before, after; /* CPUs. */
    int cpu;
    enum load_style style;
};

struct host_simulator;

/* Every stack that it will replay must be among @loads. */
struct host_simulator *host_simulator_create(const struct load *loads, size_t count);
void host_simulator_destroy(struct host_simulator *simulator);

/* Replaces its history with @windows of 10 s, of which the loads change from @change_at on. Returns their
 * end. */
int64_t host_simulator_run(struct host_simulator *simulator, const struct load *loads, size_t count,
                           int windows, int change_at);

struct stream_reader host_simulator_reader(struct host_simulator *simulator);
