#include "lib/unwind/runtime/registry.h"

#include "lib/base/clock.h"
#include "lib/unwind/runtime/go/go.h"
#include "lib/unwind/runtime/hotspot/hotspot.h"
#include "lib/unwind/runtime/jit_names.h"
#include "lib/unwind/runtime/luajit/luajit.h"
#include "lib/unwind/runtime/unported.h"

#define IDLE_LIFETIME (60 * SECOND)
#define RECOVERY_TIME (2 * SECOND)
#define MEMORY_BUDGET ((size_t)128 << 20)

/* Perf maps come last, since a runtime's own tables say more. */
static const struct runtime *const runtimes[] = {
#if ARCH_WALKS_RUNTIMES
    &hotspot_runtime,
    &luajit_runtime,
    &go_runtime,
    &jit_names_runtime,
#else
    &jit_names_runtime,
    /* It claims frames, so it has to let a map name them first. */
    &unported_runtime,
#endif
};

_Static_assert(ARRAY_LENGTH(runtimes) <= MAX_RUNTIMES, "raise MAX_RUNTIMES");

static void attach_missing(struct process_runtimes *process, const struct thread *thread)
{
    struct process_runtimes old = *process;
    process->count = 0;
    for (size_t i = 0, kept = 0; i < ARRAY_LENGTH(runtimes); i++) {
        bool is_attached = kept < old.count && old.attached[kept].runtime == runtimes[i];
        void *state = is_attached ? old.attached[kept++].state : runtimes[i]->attach(thread);
        if (state)
            process->attached[process->count++] = (struct attachment){runtimes[i], state};
    }
    process->files_mapped = thread->process->space.files_mapped;
}

struct process_runtimes *runtime_registry_find(struct runtime_registry *registry, const struct thread *thread,
                                               int64_t time)
{
    struct process_runtimes **slot = process_runtimes_map_put(&registry->processes, thread->process->serial);
    bool is_new = !*slot;
    if (is_new)
        *slot = memory_allocate(1, sizeof(**slot));
    if (is_new || (*slot)->files_mapped != thread->process->space.files_mapped)
        attach_missing(*slot, thread);
    (*slot)->used_at = time;
    return *slot;
}

static void destroy_process(struct process_runtimes *process)
{
    for (size_t i = 0; i < process->count; i++)
        process->attached[i].runtime->detach(process->attached[i].state);
    free(process);
}

static size_t process_memory(const struct process_runtimes *process)
{
    size_t bytes = sizeof(*process);
    for (size_t i = 0; i < process->count; i++)
        if (process->attached[i].runtime->memory)
            bytes += process->attached[i].runtime->memory(process->attached[i].state);
    return bytes;
}

static int compare_latest_first(const void *left, const void *right)
{
    return COMPARE(((const struct process_runtimes_map_entry *)right)->value->used_at,
                   ((const struct process_runtimes_map_entry *)left)->value->used_at);
}

void runtime_registry_sweep(struct runtime_registry *registry, int64_t now)
{
    SCOPED_VECTOR(struct process_runtimes_map_entry) entries = {0};
    hash_map_for_each (entry, &registry->processes)
        vector_push(&entries, *entry);
    vector_sort(&entries, compare_latest_first);
    size_t bytes = 0;
    vector_for_each (entry, &entries) {
        bool starts_anew = entry->value->disturbed_at && now - entry->value->disturbed_at > RECOVERY_TIME;
        if (!starts_anew && bytes < MEMORY_BUDGET && now - entry->value->used_at <= IDLE_LIFETIME) {
            bytes += process_memory(entry->value);
            continue;
        }
        destroy_process(entry->value);
        process_runtimes_map_remove(&registry->processes, entry->key);
    }
}

void runtime_registry_deinit(struct runtime_registry *registry)
{
    hash_map_for_each (entry, &registry->processes)
        destroy_process(entry->value);
    process_runtimes_map_deinit(&registry->processes);
}
