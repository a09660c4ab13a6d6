/*
 * Two steps of sampling take privilege: opening a perf event, and loading a BPF program. A process that has
 * given its privileges up has another take those steps, and gets file descriptors back.
 */
#pragma once

#include "lib/base/error.h"

struct perf_request;
struct bpf_loader;
struct bpf_order;
struct bpf_fds;

/* Zeroed, this process takes both steps itself. Use it through perf_open() and bpf_load(). */
struct kernel_access {
    int (*open)(void *context, const struct perf_request *request);
    struct error *(*load)(void *context, const struct bpf_loader *loader, const struct bpf_order *order,
                          struct bpf_fds *made);
    void *context;
};
