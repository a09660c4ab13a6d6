/* What the kernel lets this process sample, and what to tell a user when it refuses. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/types.h>

#include "lib/base/error.h"
#include "lib/source/bpf/lua_program.h"

struct perf_request {
    struct perf_event_attr attributes;
    pid_t tid; /* Or -1 for whatever runs on @cpu. */
    int cpu;
    int cgroup_fd; /* Or -1. */
};

/* Lets a program that has given up its privileges have events opened for it. Zeroed, it opens them itself. */
struct perf_opener {
    int (*open)(void *context, const struct perf_request *request);
    void *context;
    struct error *(*load_lua)(void *context, struct lua_program *program);
};

/* Returns a file descriptor, or a negative errno. */
int perf_open(struct perf_opener opener, const struct perf_request *request);

/* Explains why @request failed with the errno @code. */
struct error *perf_explain_refusal(const struct perf_request *request, int code);

bool has_capability(int capability);
int perf_paranoia(void);
long long perf_highest_rate(void);

/* Bytes of ring that this process may map. */
uint64_t perf_ring_allowance(void);
struct error *perf_explain_ring_refusal(size_t count, size_t size, int code);

/* Raises the soft limits on open files and locked memory to the hard ones. */
void perf_raise_limits(void);

#define REMEDY_KERNEL_FRAMES \
    "Run with sudo to see them, or allow it: sudo sysctl kernel.perf_event_paranoid=1"
