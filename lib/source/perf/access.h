/* What the kernel lets this process sample, and what to tell a user when it refuses. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/types.h>

#include "lib/source/kernel_access.h"

struct perf_request {
    struct perf_event_attr attributes;
    pid_t tid; /* Or -1 for whatever runs on @cpu. */
    int cpu;
    int cgroup_fd; /* Or -1. */
};

/* Returns a file descriptor, or a negative errno. */
int perf_open(struct kernel_access kernel, const struct perf_request *request);

/* Explains why @request failed with the errno @code. */
struct error *perf_explain_refusal(const struct perf_request *request, int code);

bool has_capability(int capability);
int perf_paranoia(void);
long long perf_highest_rate(void);
size_t perf_longest_chain(void);

/* Bytes of ring that this process may map. */
uint64_t perf_ring_allowance(void);
struct error *perf_explain_ring_refusal(size_t count, size_t size, int code);

/* Raises the soft limits on open files and locked memory to the hard ones. */
void perf_raise_limits(void);

#define REMEDY_KERNEL_FRAMES \
    "Run with sudo to see them, or allow it: sudo sysctl kernel.perf_event_paranoid=1"
