/*
 * Samples every hit of a system call's tracepoint through BPF. Programs make calls in bursts, and
 * perf's rings hold only some hundreds of samples, each as large as the largest stack. This ring
 * holds some thousands. Other tracepoints stay with perf: an interrupt may reach them while a BPF
 * program is running, and the kernel then skips the hit without a word.
 *
 * One thread owns a source. A build without BPF has none of these functions, so test HAVE_BPF first.
 */
#pragma once

#include "lib/source/bpf/target.h"
#include "lib/source/event.h"
#include "lib/source/merge.h"

struct syscall_source;

/* Returns NULL if BPF cannot be used. Nothing is sampled yet. @target must outlive the source. */
struct syscall_source *syscall_source_create(uint64_t tracepoint, const struct bpf_target *target,
                                             bool copy_stack);
void syscall_source_destroy(struct syscall_source *source);

/* @id is that of the cgroup to keep to, or 0. */
void syscall_source_set_cgroup(struct syscall_source *source, uint64_t id);

struct error *syscall_source_start(struct syscall_source *source, struct merge *merge,
                                   struct event_handler handler);
void syscall_source_stop(struct syscall_source *source);

/* Since the start. */
struct syscall_losses {
    uint64_t hits;    /* That did not fit in the ring. */
    uint64_t threads; /* That did not fit in the table. */
};

struct syscall_losses syscall_source_losses(const struct syscall_source *source);
