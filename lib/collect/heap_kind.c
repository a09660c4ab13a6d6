/* --heap: each sampled block counts as allocated at once, and as in use if it is still there at the end. */
#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/units.h"
#include "lib/collect/heap_probes.h"
#include "lib/collect/kind.h"
#include "lib/source/bpf_access.h"

#if HAVE_BPF

/* Most children are gone by then, and probing each would slow a script down. */
#define SETTLING_TIME (50 * MILLISECOND)

enum {
    DEFAULT_INTERVAL = 256 << 10,
    COSTLY_CALLS_PER_SECOND = 50000,
    FIRST_PRUNING = 1 << 16,
};

enum {
    INUSE_SPACE,
    INUSE_OBJECTS,
    ALLOC_SPACE,
    ALLOC_OBJECTS,
    VALUE_COUNT,
};

struct block {
    struct heap_key key;
    int64_t time;
    double bytes, count; /* That it stands for. */
    size_t row;
    pid_t pid;
};

struct changed_process {
    pid_t pid;
    int64_t time;
};

DEFINE_HASH_MAP(block_map, struct block)
DEFINE_HASH_MAP(time_map, int64_t)

struct heap {
    const struct kind_setting *setting;
    uint64_t interval;
    struct heap_probes probes;
    struct block_map blocks; /* The last sample at each address. Only the kernel knows which were freed. */
    size_t prune_at;
    struct time_map exec_times;
    VECTOR(struct changed_process) changed; /* They may have an allocator without probes. Oldest first. */
    bool probed_late;
    int64_t started_at, stopped_at;
};

static void remark(const struct heap *heap, const char *cause, const char *remedy)
{
    profile_add_note(collector_profile(heap->setting->collector), QUALITY_SAMPLES, NULL, cause, remedy, 0);
}

static struct error *create(const struct kind_setting *setting, void **state)
{
    const struct target *target = setting->target;
    if (!target->pids.count || target->all || target->tids.count || target->names.count || target->cgroup ||
        target->unit || target->container || target->cpus.count || target->cpu_wide)
        return error_remedy(error_usage("--heap follows whole processes, and takes no other target"),
                            "Name them with -p PID, or give a command.");
    if (setting->frequency)
        return error_remedy(error_usage("-F does not apply to --heap"), "Set the rate with --heap-interval.");
    struct heap *heap = *state = memory_allocate(1, sizeof(*heap));
    heap->setting = setting;
    heap->interval = setting->options->heap_interval ? setting->options->heap_interval : DEFAULT_INTERVAL;
    heap->prune_at = FIRST_PRUNING;
    return NULL;
}

static void destroy(void *state)
{
    struct heap *heap = state;
    heap_source_destroy(heap->probes.source);
    heap_probes_deinit(&heap->probes);
    block_map_deinit(&heap->blocks);
    time_map_deinit(&heap->exec_times);
    vector_deinit(&heap->changed);
    free(heap);
}

/* An exec frees the whole heap. */
static bool is_live(const struct heap *heap, const struct block *block)
{
    const int64_t *exec_time = time_map_get(&heap->exec_times, (uint64_t)block->pid);
    return (!exec_time || *exec_time < block->time) &&
           heap_source_is_live(heap->probes.source, block->key, block->time);
}

static void prune(struct heap *heap)
{
    struct block_map live = {0};
    hash_map_for_each (entry, &heap->blocks)
        if (is_live(heap, &entry->value))
            *block_map_put(&live, entry->key) = entry->value;
    block_map_deinit(&heap->blocks);
    heap->blocks = live;
    heap->prune_at = 4 * live.count + FIRST_PRUNING;
}

static void add_block(void *context, struct event *event, const struct heap_detail *detail)
{
    struct heap *heap = context;
    /* Until its first exec, a command is still a copy of this program. */
    if (heap->setting->is_command && !heap->exec_times.count)
        return;
    bool by_chance = detail->size && detail->size < detail->interval;
    struct block block = {.key = detail->key,
                          .time = event->time,
                          .bytes = (double)(by_chance ? detail->interval : detail->size),
                          .count = by_chance ? (double)detail->interval / (double)detail->size : 1,
                          .pid = event->pid};
    /* Rounding at random keeps counts whole, and their mean as it is. */
    block.count =
        (double)(uint64_t)(block.count + (double)(hash_integer((uint64_t)event->time) >> 40) / (1 << 24));
    double values[VALUE_COUNT] = {[ALLOC_SPACE] = block.bytes, [ALLOC_OBJECTS] = block.count};
    event->sample.values = values;
    bool added = collector_add_sample(heap->setting->collector, event, &block.row);
    event->sample.values = NULL;
    if (added)
        *block_map_put(&heap->blocks, hash_integer(block.key.process) ^ block.key.address) = block;
    if (heap->blocks.count >= heap->prune_at)
        prune(heap);
}

static struct error *probe_running(struct heap *heap)
{
    hash_map_for_each (entry, &collector_processes(heap->setting->collector)->processes)
        if (entry->value->selected)
            TRY(heap_probes_add_process(&heap->probes, entry->value->pid));
    if (heap->probes.probed.count)
        return NULL;
    return error_remedy(
        error_create("found no malloc and free in the target"),
        "A static program needs its symbol table. Go and 32-bit programs cannot be followed.");
}

static struct error *start(void *state)
{
    struct heap *heap = state;
    const struct kind_setting *setting = heap->setting;
    struct heap_source_options options = {.interval = heap->interval,
                                          .adapts = !setting->options->heap_interval,
                                          .copy_stack = setting->method != UNWIND_FRAME_POINTERS,
                                          .epoll_fd = setting->epoll_fd,
                                          .handle = add_block,
                                          .context = heap};
    TRY(heap_source_create(&options, &heap->probes.source));
    TRY(setting->is_command ? heap_probes_add_program(&heap->probes, setting->target->pids.items[0],
                                                      setting->options->program)
                            : probe_running(heap));
    heap->started_at = clock_monotonic();
    return NULL;
}

static bool is_selected(const struct heap *heap, pid_t pid)
{
    struct process **process =
        process_map_get(&collector_processes(heap->setting->collector)->processes, (uint64_t)pid);
    return process && (*process)->selected;
}

static void observe(void *state, struct event *event)
{
    struct heap *heap = state;
    bool is_child = event->type == EVENT_FORK && event->pid != event->parent.pid;
    if (is_child)
        heap_probes_forget(&heap->probes, event->pid);
    if (is_child ? heap->setting->target->no_children || !is_selected(heap, event->parent.pid)
                 : !is_selected(heap, event->pid))
        return;
    heap->probed_late |= is_child;
    if (event->type == EVENT_EXEC)
        *time_map_put(&heap->exec_times, (uint64_t)event->pid) = event->time;
    if (!is_child && (event->type != EVENT_MMAP || *event->mmap.path != '/'))
        return;
    vector_for_each (process, &heap->changed)
        if (process->pid == event->pid)
            return;
    vector_push(&heap->changed, (struct changed_process){event->pid, event->time});
}

static void probe_changed(struct heap *heap, int64_t now)
{
    size_t done = 0, before = heap->probes.probed.count;
    for (; done < heap->changed.count && now - heap->changed.items[done].time > SETTLING_TIME; done++) {
        pid_t pid = heap->changed.items[done].pid;
        struct error *error = is_selected(heap, pid) ? heap_probes_add_process(&heap->probes, pid) : NULL;
        if (error)
            remark(heap, error->message, error->remedy);
        error_destroy(error);
    }
    if (!done)
        return;
    heap->probed_late |= heap->probes.probed.count > before;
    heap->changed.count -= done;
    memmove(heap->changed.items, heap->changed.items + done,
            heap->changed.count * sizeof(*heap->changed.items));
}

static void drain(void *state, int64_t horizon)
{
    struct heap *heap = state;
    heap_source_drain(heap->probes.source, horizon);
    if (!heap->stopped_at)
        probe_changed(heap, horizon);
}

static void stop(void *state)
{
    struct heap *heap = state;
    heap_source_stop(heap->probes.source);
    heap->stopped_at = clock_monotonic();
}

static void note_loss(struct profile *profile, uint64_t count, const char *cause)
{
    profile->quality[QUALITY_LOST] += count;
    if (count)
        profile_add_note(profile, QUALITY_LOST, NULL, cause,
                         "Those blocks are left out. Take fewer with a larger --heap-interval.", count);
}

static void add_notes(const struct heap *heap, struct profile *profile)
{
    struct heap_counts counts = heap_source_counts(heap->probes.source);
    note_loss(profile, counts.lost_to_ring, "a ring filled up before it was read");
    note_loss(profile, counts.lost_to_table, "the table of live blocks was full");
    SCOPED_FREE char *sampled =
        string_format("these figures are estimates, scaled up from one sample for every %s allocated",
                      format_size((double)heap->interval).text);
    if (counts.thinned)
        remark(heap, sampled, "--heap-interval 1 records every block.");
    double rate = (double)counts.calls * SECOND / (double)(heap->stopped_at - heap->started_at + 1);
    SCOPED_FREE char *costly =
        string_format("probes slowed the target, which called its allocator %s times a second",
                      format_count((uint64_t)rate).text);
    if (rate > COSTLY_CALLS_PER_SECOND)
        remark(heap, costly, "Every call is trapped, whatever the interval. Keep recordings short.");
    if (heap->probed_late)
        remark(heap, "a child process or an allocator came later, and its first allocations were missed",
               "Give the program itself as the command, or name it with -p once it runs.");
    if (!counts.calls || !profile->rows.count)
        remark(heap, "no allocation was sampled",
               "Only blocks allocated while recording are seen. A static program needs its symbol table.");
    SCOPED_FREE char *hidden = string_format("blocks younger than %s are not counted as in use",
                                             format_duration(heap->setting->options->older_than).text);
    if (heap->setting->options->older_than)
        remark(heap, hidden, NULL);
}

static void describe(void *state, struct profile *profile)
{
    struct heap *heap = state;
    int64_t age = heap->setting->options->older_than;
    hash_map_for_each (entry, &heap->blocks) {
        const struct block *block = &entry->value;
        if ((age && heap->stopped_at - block->time < age) || !is_live(heap, block))
            continue;
        profile_row_values(profile, block->row)[INUSE_SPACE] += block->bytes;
        profile_row_values(profile, block->row)[INUSE_OBJECTS] += block->count;
    }
    block_map_deinit(&heap->blocks);
    add_notes(heap, profile);
}

const struct kind heap_kind = {
    .name = "heap",
    .schema = {.values = {{"inuse_space", "bytes"},
                          {"inuse_objects", "count"},
                          {"alloc_space", "bytes"},
                          {"alloc_objects", "count"}}},
    .create = create,
    .destroy = destroy,
    .start = start,
    .observe = observe,
    .drain = drain,
    .stop = stop,
    .describe = describe,
};

#else

static struct error *refuse(const struct kind_setting *setting, void **state)
{
    (void)setting, (void)state;
    return bpf_access_check("--heap");
}

const struct kind heap_kind = {.name = "heap", .create = refuse};

#endif
