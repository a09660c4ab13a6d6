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

struct syscall_source;

/* Returns NULL if BPF cannot be used. Nothing is sampled yet. @target must outlive the source. */
struct syscall_source *syscall_source_create(uint64_t tracepoint, const struct bpf_target *target,
                                             bool copy_stack);
void syscall_source_destroy(struct syscall_source *source);

/* @cgroup is the id of the one to keep to, or 0. @epoll_fd wakes when the ring starts to fill. */
struct error *syscall_source_start(struct syscall_source *source, uint64_t cgroup, int epoll_fd);

/* Emits samples up to @horizon, and follows a change of @cgroup. */
void syscall_source_drain(struct syscall_source *source, int64_t horizon, uint64_t cgroup,
                          struct event_handler handler);

struct syscall_losses {
    uint64_t hits;    /* That did not fit in the ring. */
    uint64_t threads; /* That did not fit in the table. */
};

struct syscall_losses syscall_source_stop(struct syscall_source *source);
