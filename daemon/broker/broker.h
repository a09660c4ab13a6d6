/*
 * Debian's kernels open perf events only for CAP_SYS_ADMIN, which is as good as root. The broker is a
 * child process that keeps that capability and does two things with it: it opens sampling events
 * that it has checked, and loads built-in BPF programs by id. The daemon, which serves HTTP and reads other
 * users' files, gives it up.
 */
#pragma once

#include "lib/source/perf/access.h"

struct broker {
    pid_t pid; /* 0 if there was no capability to give up. */
    int fd;    /* Hangs up if the broker dies. Or -1. */
};

/* Call it before any thread starts, since capabilities belong to threads. */
struct error *broker_start(struct broker *broker);
void broker_stop(struct broker *broker);

/* One thread may use it at a time. */
struct kernel_access broker_kernel_access(struct broker *broker);

/* Whether the broker would open such an event. */
bool broker_allows(const struct perf_request *request);
