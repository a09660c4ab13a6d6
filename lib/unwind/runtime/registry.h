/*
 * The registry lists the runtimes. It keeps what each has learned of modules, and its state for the
 * processes that use it.
 *
 * One thread owns a registry. Given a reader and otherwise zeroed, it is empty.
 */
#pragma once

#include "lib/unwind/runtime/runtime.h"

enum {
    MAX_RUNTIMES = (STACK_END_COUNT - STACK_RUNTIME_ENDS) / MAX_RUNTIME_ENDS
};

struct attachment {
    const struct runtime *runtime;
    void *state;
    struct probed_module *module; /* That it was attached by, or NULL. */
    uint64_t bias;                /* Of that module. */
};

/* The runtimes of one process, in the order in which they are offered a frame. */
struct process_runtimes {
    struct target_memory memory;
    struct attachment *attached;
    size_t count;
    uint64_t files_mapped; /* The address space's count, when its modules were last looked through. */
    int64_t retry_at;      /* When to look again, since one of them could not be read, or 0. */
    int64_t used_at;
    int64_t disturbed_at; /* When a read last stalled, or 0. Its runtimes may have drawn wrong conclusions. */
};

DEFINE_HASH_MAP(probed_module_map, struct probed_module *)
DEFINE_HASH_MAP(process_runtimes_map, struct process_runtimes *)

struct runtime_registry {
    const struct target_reader *reader;
    struct probed_module_map modules;      /* By serial. */
    struct process_runtimes_map processes; /* Likewise. */
    int64_t now;                           /* Of the latest sample. */
};

/* Readies the process for a sample of @thread. The result lasts until the next sweep. */
struct process_runtimes *runtime_registry_find(struct runtime_registry *registry, const struct thread *thread,
                                               int64_t time);

/* Forgets what is idle, and then what has been idle for longest until the rest fits the budget. */
void runtime_registry_sweep(struct runtime_registry *registry, int64_t now);
void runtime_registry_deinit(struct runtime_registry *registry);

/* For an @end from runtime_end(). */
struct stack_note runtime_registry_explain(enum stack_end end);

/* Counts only the runtimes that have one. Returns NULL beyond the last. */
const struct reader *runtime_registry_reader(size_t position);
