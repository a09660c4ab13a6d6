/*
 * All that a runtime's reader sees of a sample. A reader is one header, with a function
 *
 *     static __u32 NAME_read(struct walker *walker)
 *
 * that returns how many bytes of @words go into the sample: a multiple of 8, starting with a tag of its own.
 * It is compiled for BPF, together with the other readers, so its names need a prefix. It compiles natively
 * too, for fuzzers and tests.
 */
#pragma once

#include "lib/source/bpf/programs/capture_record.h"
#include "lib/source/bpf/programs/watch_table.h"

enum {
    READING_BYTES = 20 << 10
};

/* It lives in a map, whose contents the verifier does not track. That keeps loops cheap to check. */
struct reading {
    __u64 stage; /* Of the reader that has been tail-called, or 0. */
    __u64 is_taken, size;
    __u64 space, thread_pointer;
    __u64 registers[RECORD_REGISTERS];
    __u64 watch[WATCH_WORDS];                   /* What the runtime posted for this process. */
    __u64 words[READING_BYTES / sizeof(__u64)]; /* The result, and beyond it scratch space. */
};

#ifdef __bpf__

#include "lib/source/bpf/programs/kernel.h"

struct walker {
    struct reading *reading;
    struct task_struct *sleeper; /* The thread, if it is not the current one. */
};

/* A failed read leaves zeroes. */
static __always_inline bool walker_read(const struct walker *walker, void *to, __u32 size, __u64 address)
{
    return read_user_memory(walker->sleeper, to, size, address);
}

/* Calls `long step(__u32 index, struct walker *walker)` @count times, or until it returns STOP. */
#define walker_loop(walker, count, step) bpf_loop(count, step, walker, 0)

#else

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

// NOLINTBEGIN(*-reserved-identifier): libbpf's names.
#define __noinline __attribute__((unused))
#define barrier_var(variable) ((void)(variable))
// NOLINTEND(*-reserved-identifier)

enum {
    GO_ON,
    STOP
};

struct walker {
    struct reading *reading;
    bool (*read)(void *context, void *to, size_t size, __u64 address);
    void *context;
};

static inline bool walker_read(const struct walker *walker, void *to, __u32 size, __u64 address)
{
    bool is_read = walker->read(walker->context, to, size, address);
    if (!is_read)
        memset(to, 0, size);
    return is_read;
}

static inline long walker_loop(struct walker *walker, __u32 count,
                               long (*step)(__u32 index, struct walker *walker))
{
    for (__u32 i = 0; i < count; i++)
        if (step(i, walker) == STOP)
            return i + 1;
    return count;
}

#endif

static inline __attribute__((always_inline)) __u64 walker_word(const struct walker *walker, __u64 address)
{
    __u64 word;
    return walker_read(walker, &word, sizeof(word), address) ? word : 0;
}
