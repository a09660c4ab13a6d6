/*
 * Names generated code from the perf map or jitdump of the process that runs it. This has to
 * happen as samples arrive: by the time a window is sealed, the address may hold other code.
 *
 * One thread owns it. Zeroed, it is empty.
 */
#pragma once

#include "lib/process/process_table.h"

DEFINE_HASH_MAP(jit_process_map, struct jit_process *)

struct jit_names {
    struct jit_process_map processes; /* By serial. */
};

/* Returns NULL if it is not known. The name lasts until a later sample is looked up. */
const char *jit_names_find(struct jit_names *names, const struct thread *thread, uint64_t address,
                           int64_t time);

/* Forgets the processes that have not run generated code lately. */
void jit_names_sweep(struct jit_names *names, int64_t now);
void jit_names_deinit(struct jit_names *names);
