/* The services that service_model.c runs. Their stacks follow those of real programs of each sort. */
#pragma once

/* A stack reads "main;read;vfs_read_[k]". A name with a space is interpreted, and one with a + has none. */
struct phase {
    const char *stack;
    const char *reason; /* NULL for CPU time. */
    double share;       /* Of a healthy request's time. */
};

enum {
    PHASE_PARSE,
    PHASE_WORK,
    PHASE_REPLY,
    PHASE_REGRESSION,
    PHASE_LOCK,
    PHASE_UPSTREAM,
    PHASE_DISK,
    PHASE_REST,
    PHASES
};

struct service_sort {
    const char *comm;
    int most_threads;
    struct phase phases[PHASES];        /* One that the service lacks has no stack. */
    const char *named_in_phase[PHASES]; /* What a report on a fault in that phase must show. */
};

enum {
    SERVICE_SORTS = 7
};

extern const struct service_sort service_sorts[SERVICE_SORTS];
