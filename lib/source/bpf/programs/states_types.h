/* What states.bpf.c and its loader agree on. */
#pragma once

#include "lib/source/bpf/programs/capture_record.h"

enum {
    STATES_RING_BYTES = 2 << 20,
    STATES_UNHANDLED_BYTES = 960 << 10, /* A look pauses here, which leaves room for the deepest stack. */
    STATES_MAX_THREADS = 65536,
    STATES_MAX_CHILDREN = 4096,
    ROLL_LENGTH = 512,
};

/* Both sides have it mapped. */
struct states_control {
    /* Set for each look. */
    __u64 look;        /* Its number. */
    __u64 weight;      /* The periods that it stands for. With 0 it is only for runtimes to see. */
    __u64 copy_one_in; /* Of the stacks that are not known. */
    __u64 wanted_cgroup;

    /* Totals. */
    __u64 copies_wanted;
    __u64 sent_bytes, handled_bytes;
};

/* What a thread was like when its stack was copied. */
struct copied_thread {
    __u64 switches;
    __u64 start_time;
    __u64 cgroups; /* 0 asks for another copy. */
};

struct thread_state {
    __s32 tid;
    __u8 state; /* enum wait_state */
    __u8 is_throttled;
};

/* Whether a record has its user stack. */
enum copy_outcome {
    COPY_WHOLE,
    COPY_TORN,    /* The thread ran meanwhile. */
    COPY_BUSY,    /* Its process was changing its mappings. */
    COPY_AVOIDED, /* It may be in swap. */
};

/* The detail of a struct capture_record. */
struct states_detail {
    __u32 look, weight;
    __u32 roll_length; /* Unless it is 0, this is a struct roll, and what follows is unused. */
    __u32 copy_one_in;
    struct thread_state thread;
    __u64 site;     /* Stands for its user pc and stack pointer. */
    __u32 switches; /* Since its last copy. */
    __u32 outcome;  /* enum copy_outcome */
};

/* Threads that have not run since their stacks were copied. */
struct roll {
    struct capture_record record;
    struct thread_state threads[ROLL_LENGTH];
};
