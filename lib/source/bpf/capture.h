/*
 * BPF capture takes the samples of a clock, or of another software event, in perf's place. perf gives each 64
 * KiB of ring, however little it copies, and no more however deep the stack. Here a sample takes what it
 * needs, so the rings can be small. All CPUs share them, and a larger one is added for as long as stacks are
 * deep.
 *
 * The loader thread owns it.
 */
#pragma once

#include "lib/source/bpf/loader.h"
#include "lib/source/bpf/readers.h"
#include "lib/source/event.h"
#include "lib/source/merge.h"

struct capture;

struct capture_options {
    uint64_t rate; /* Samples a second on each CPU. */
    size_t cpus;
    struct kernel_access kernel;
    struct merge *merge;
    struct readers *readers; /* Is connected to the program. Both must outlive it. */
};

struct capture_handler {
    void (*handle)(void *context, struct event *sample, uint64_t sender);
    void *context;
};

/* The error says why this kernel, user or build cannot have it. */
struct error *capture_create(const struct capture_options *options, struct capture **capture);
void capture_destroy(struct capture *capture);

/* For the source that puts the program on its events. */
int capture_program_fd(const struct capture *capture);
void capture_connect(struct capture *capture, struct capture_handler handler);

/* Fits the rings to the stacks. Call it after the merge has emitted. */
void capture_tend(struct capture *capture, int64_t now);

int64_t capture_quiet_time(const struct capture *capture);
uint64_t capture_losses(const struct capture *capture);
size_t capture_ring_bytes(const struct capture *capture);

extern const struct bpf_loader capture_loader, capture_ring_loader;
