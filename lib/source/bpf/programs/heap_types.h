/* What heap.bpf.c and its loader agree on. */
#pragma once

#include <linux/types.h>

/*
 * What a probed function does with its arguments. Probes go on in this order, so that no block is
 * recorded while its release could still be missed.
 */
enum heap_role {
    HEAP_END_THREAD,     /* It never returns. */
    HEAP_FREE,           /* (block) */
    HEAP_RESIZE,         /* (block, size) */
    HEAP_ALLOCATE,       /* (size) */
    HEAP_ALLOCATE_ALONE, /* (size), and it is known to call no other probed function */
    HEAP_ALLOCATE_ARRAY, /* (count, size) */
    HEAP_ALIGN,          /* (alignment, size) */
    HEAP_ALIGN_INTO,     /* (&block, alignment, size) */
    HEAP_NEW,            /* (size), and it may throw, so it ends at a HEAP_NEW_RETURN */
    HEAP_NEW_RETURN,     /* No function, but a return instruction. */
};

/* In the table, this address marks a process whose probes are gone. */
enum {
    HEAP_LOST_TRACK = 1
};

struct heap_key {
    __u64 process; /* Its id outside all namespaces. */
    __u64 address;
};

/* The detail of a struct capture_record. */
struct heap_detail {
    struct heap_key key;
    __u64 size;
    __u64 interval; /* A smaller block was kept with a chance of size / interval. */
};
