/* For BPF programs too: where each thread of one process has a thread-local variable. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

struct thread_local_place {
    __s64 offset; /* From the thread pointer, or else from the module's block. */
    __u64 slot;   /* Where that block's address is in the thread's vector of them, in bytes, or 0. */
};

enum {
    THREAD_VECTOR_OFFSET = 8 /* From the thread pointer, in both glibc and musl. */
};

/* For a reader. It gives 0 on failure, and an unreadable address if the thread has no block yet. */
#define thread_local_address(walker, place)                                      \
    ({                                                                           \
        __u64 base_ = (walker)->reading->thread_pointer;                         \
        if ((place)->slot) {                                                     \
            __u64 vector_ = 0, from_ = base_ + THREAD_VECTOR_OFFSET;             \
            base_ = 0;                                                           \
            walker_read(walker, &vector_, sizeof(vector_), from_);               \
            walker_read(walker, &base_, sizeof(base_), vector_ + (place)->slot); \
        }                                                                        \
        base_ ? base_ + (__u64)(place)->offset : 0;                              \
    })
