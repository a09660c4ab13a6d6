/* Decides which files to probe in which process, and remembers it, so that none is probed twice. */
#pragma once

#include "lib/base/hash_map.h"
#include "lib/source/bpf/heap_source.h"

struct probed_file {
    pid_t pid;
    uint64_t identity;
};

DEFINE_HASH_MAP(allocator_map, struct allocator)

struct heap_probes {
    struct heap_source *source;      /* Not owned. */
    struct allocator_map allocators; /* By the identity of their file. */
    VECTOR(struct probed_file) probed;
};

void heap_probes_deinit(struct heap_probes *probes);

/* Probes each allocator that @pid has mapped. */
struct error *heap_probes_add_process(struct heap_probes *probes, pid_t pid);

/* Probes each allocator that @command will load once @pid runs it, so that its first block is seen. */
struct error *heap_probes_add_command(struct heap_probes *probes, pid_t pid, const char *const *command);

/* Whether @path, which @pid mapped, holds an allocator without probes. @pid may have exited since. */
bool heap_probes_miss(struct heap_probes *probes, pid_t pid, const char *path);

/* @pid now stands for another process. */
void heap_probes_forget(struct heap_probes *probes, pid_t pid);
