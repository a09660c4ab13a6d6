/*
 * The registry lists the runtimes, and keeps each one's state for the processes that use it.
 *
 * One thread owns a registry. Zeroed, it is empty.
 */
#pragma once

#include "lib/unwind/runtime/runtime.h"

enum {
    MAX_RUNTIMES = 8
};

struct attachment {
    const struct runtime *runtime;
    void *state;
};

/* The runtimes of one process, in the order in which they are offered a frame. */
struct process_runtimes {
    struct attachment attached[MAX_RUNTIMES];
    size_t count;
    uint64_t files_mapped; /* The address space's count, when the other runtimes last said no. */
    int64_t used_at;
    int64_t disturbed_at; /* When a read last stalled, or 0. Its runtimes may have drawn wrong conclusions. */
};

DEFINE_HASH_MAP(process_runtimes_map, struct process_runtimes *)

struct runtime_registry {
    struct process_runtimes_map processes; /* By serial. */
};

/* The result lasts until the next sweep. */
struct process_runtimes *runtime_registry_find(struct runtime_registry *registry, const struct thread *thread,
                                               int64_t time);

/* Forgets idle processes, and then those idle for longest until the rest fit the budget. */
void runtime_registry_sweep(struct runtime_registry *registry, int64_t now);
void runtime_registry_deinit(struct runtime_registry *registry);
