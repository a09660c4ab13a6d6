#include "lib/collect/collector.h"

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/collect/shortfall.h"
#include "lib/collect/window_builder.h"
#include "lib/collect/window_tables.h"

enum {
    MAX_KERNEL_SYMBOLS = 4096
};

struct stream {
    struct collector *collector;
    const struct sample_schema *schema;
    struct window_builder builder;
    struct seal_listener listener;
};

struct collector {
    int64_t perishable_at;
    struct collector_options options;
    struct process_table processes;
    struct cgroup_table cgroups;
    struct unwinder *unwinder;
    VECTOR(struct stream *) streams;
    VECTOR(struct kernel_symbol) kernel_symbols; /* Oldest first. The names are owned. */
};

struct collector *collector_create(const struct collector_options *options)
{
    struct collector *collector = memory_allocate(1, sizeof(*collector));
    collector->options = *options;
    process_table_init(&collector->processes, options->filter, options->live);
    cgroup_table_init(&collector->cgroups, options->live);
    collector->unwinder =
        unwinder_create(options->method, options->live ? &live_target_reader : &absent_target_reader);
    unwinder_use_debug_directories(collector->unwinder, options->debug_directories);
    return collector;
}

void collector_destroy(struct collector *collector)
{
    if (!collector)
        return;
    vector_for_each (symbol, &collector->kernel_symbols)
        free((char *)symbol->name);
    vector_deinit(&collector->kernel_symbols);
    while (collector->streams.count)
        collector_remove_stream(collector->streams.items[0]);
    vector_deinit(&collector->streams);
    unwinder_destroy(collector->unwinder);
    cgroup_table_deinit(&collector->cgroups);
    process_table_deinit(&collector->processes);
    free(collector);
}

struct stream *collector_add_stream(struct collector *collector, const struct sample_schema *schema)
{
    struct stream *stream = memory_allocate(1, sizeof(*stream));
    *stream = (struct stream){.collector = collector, .schema = schema};
    window_builder_init(&stream->builder, schema);
    vector_push(&collector->streams, stream);
    return stream;
}

void collector_remove_stream(struct stream *stream)
{
    struct collector *collector = stream->collector;
    size_t at = 0;
    while (collector->streams.items[at] != stream)
        at++;
    collector->streams.items[at] = collector->streams.items[--collector->streams.count];
    window_builder_deinit(&stream->builder);
    free(stream);
}

void collector_keep_times(struct stream *stream, size_t max_bytes)
{
    stream->builder.max_time_bytes = max_bytes;
}

static stack_id walk_user_stack(struct stream *stream, const struct thread *thread, const struct event *event)
{
    const struct user_stack *user =
        unwinder_walk(stream->collector->unwinder, thread, &event->sample, event->time);
    for (size_t i = 0; i < user->notes.count; i++)
        profile_add_note(collector_header(stream), QUALITY_SAMPLES, thread->process->comm,
                         user->notes.items[i].cause, user->notes.items[i].remedy, 1);
    for (size_t i = 0; i < user->count; i++)
        if (user->frames[i].is_generated)
            stream->collector->perishable_at = event->time;
    return window_builder_user_stack(&stream->builder, user);
}

static bool is_in_unit(struct collector *collector, const struct process *process)
{
    if (!collector->options.unit_path)
        return true;
    const struct cgroup *cgroup = cgroup_table_find_unit(&collector->cgroups, process);
    return cgroup && cgroup_is_within(cgroup->path, collector->options.unit_path);
}

static bool is_wanted(const struct collector *collector, const struct thread *thread)
{
    const struct id_list *tids = collector->options.tids;
    return thread->process->selected || (tids && id_list_has(tids, thread->tid));
}

bool collector_add_sample(struct stream *stream, const struct event *event, size_t *position)
{
    struct collector *collector = stream->collector;
    const struct sample *sample = &event->sample;
    struct thread *thread = process_table_thread(&collector->processes, event->pid, event->tid);
    if (!is_wanted(collector, thread) || !is_in_unit(collector, thread->process))
        return false;
    /* io_uring's workers belong to a process but never leave the kernel. Their pc is zero. */
    uint64_t pc = sample->registers ? unwinder_sampled_address(sample) : 0;
    bool is_mapped = process_table_prepare(&collector->processes, thread, pc, event->time);

    struct window_builder *builder = &stream->builder;
    stack_id stack = STACK_EMPTY;
    if (sample->kernel_chain_cut)
        stack = window_builder_truncation(builder, STACK_KERNEL_TOO_DEEP, NULL);
    else if (pc && sample->missing_stack)
        stack = window_builder_truncation(builder, sample->missing_stack, NULL);
    else if (pc && !is_mapped)
        stack = window_builder_truncation(builder, STACK_MAPPINGS_UNKNOWN, NULL);
    else if (pc)
        stack = walk_user_stack(stream, thread, event);
    stack = window_builder_kernel_stack(builder, stack, sample->kernel);

    labels_id labels = window_builder_labels(builder, &collector->cgroups, thread, event);
    size_t row = window_builder_add_sample(builder, stack, labels, event);
    if (position)
        *position = row;
    return true;
}

stack_id collector_row_stack(const struct stream *stream, size_t position, enum stack_end *end)
{
    const struct window *window = stream->builder.window;
    stack_id stack = window->rows.items[position].stack, root = stack;
    while (window->stacks.nodes.items[root].parent != STACK_EMPTY)
        root = window->stacks.nodes.items[root].parent;
    const struct raw_frame *frame = &window->frames.items[window->stacks.nodes.items[root].frame];
    *end = frame->kind == FRAME_MARKER ? frame->line : STACK_COMPLETE;
    return stack;
}

bool collector_repeat_stack(struct stream *stream, const struct event *event, stack_id stack,
                            size_t *position)
{
    struct collector *collector = stream->collector;
    struct thread *thread = process_table_thread(&collector->processes, event->pid, event->tid);
    if (!is_wanted(collector, thread) || !is_in_unit(collector, thread->process))
        return false;
    if (!thread->comm[0])
        process_table_prepare(&collector->processes, thread, 0, event->time);
    labels_id labels = window_builder_labels(&stream->builder, &collector->cgroups, thread, event);
    *position = window_builder_add_sample(&stream->builder, stack, labels, event);
    return true;
}

void collector_repeat_row(struct stream *stream, size_t position, const double *values)
{
    struct window *window = stream->builder.window;
    window_builder_add_values(&stream->builder, position, values);
    window->rows.items[position].count++;
    window->header.quality[QUALITY_SAMPLES]++;
}

void collector_listen_to_seals(struct stream *stream, struct seal_listener listener)
{
    stream->listener = listener;
}

void collector_show_sample(struct collector *collector, const struct event *event)
{
    struct thread *thread = process_table_thread(&collector->processes, event->pid, event->tid);
    uint64_t pc = event->sample.registers ? unwinder_sampled_address(&event->sample) : 0;
    if (pc && is_wanted(collector, thread) &&
        process_table_prepare(&collector->processes, thread, pc, event->time))
        unwinder_walk(collector->unwinder, thread, &event->sample, event->time);
}

void collector_add_values(struct stream *stream, size_t position, const double *values)
{
    window_builder_add_values(&stream->builder, position, values);
}

void collector_add_loss(struct stream *stream, const struct event *event)
{
    if (event->type == EVENT_LOST || event->type == EVENT_DROPPED)
        shortfall_note_full_ring(collector_header(stream), stream->schema->loss_remedy, event->count);
    else if (event->type == EVENT_THROTTLED)
        shortfall_note_throttling(collector_header(stream), event->count);
}

static void add_mapping(struct collector *collector, const struct event *event)
{
    int64_t now = clock_monotonic(), time = collector->options.live ? event->time : now;
    struct module_request request = {
        .tid = event->tid,
        .start = event->mmap.start,
        .end = event->mmap.end,
        .offset = event->mmap.offset,
        .path = event->mmap.path,
        .identity = {event->mmap.device, event->mmap.inode, event->mmap.generation,
                     clock_realtime() - (now - time)},
        .time = time,
    };
    collector->perishable_at = event->time;
    process_table_map(&collector->processes, event->pid, request);
}

/* kallsyms is read once, so code that is loaded later has to be remembered from here on. */
static void add_kernel_symbol(struct collector *collector, const struct event *event)
{
    size_t kept = 0, excess = collector->kernel_symbols.count >= MAX_KERNEL_SYMBOLS;
    vector_for_each (old, &collector->kernel_symbols) {
        bool overwritten = old->address < event->symbol.address + event->symbol.size &&
                           event->symbol.address < old->address + old->size;
        if (overwritten || (excess && old == collector->kernel_symbols.items))
            free((char *)old->name);
        else
            collector->kernel_symbols.items[kept++] = *old;
    }
    collector->kernel_symbols.count = kept;
    vector_push(&collector->kernel_symbols, (struct kernel_symbol){event->symbol.address, event->symbol.size,
                                                                   string_copy(event->symbol.name)});
}

static void handle(void *context, const struct event *event)
{
    struct collector *collector = context;
    struct process_table *processes = &collector->processes;
    switch (event->type) {
    case EVENT_SAMPLE:
    case EVENT_DROPPED:
    case EVENT_THROTTLED:
        break;
    case EVENT_MMAP:
        /* Pid 0 here is some process outside our pid namespace, and they cannot be told apart. */
        if (event->pid > 0)
            add_mapping(collector, event);
        break;
    case EVENT_EXEC:
        if (event->pid > 0)
            process_table_exec(processes, event->pid, event->comm);
        break;
    case EVENT_RENAME:
        if (event->pid > 0)
            process_table_rename(processes, event->pid, event->tid, event->comm);
        break;
    case EVENT_FORK:
        if (event->pid > 0)
            process_table_fork(processes, event->parent.pid, event->parent.tid, event->pid, event->tid);
        break;
    case EVENT_EXIT:
        process_table_exit(processes, event->tid, event->time);
        break;
    case EVENT_LOST:
        process_table_distrust(processes);
        break;
    case EVENT_GAP:
        process_table_distrust(processes);
        vector_for_each (stream, &collector->streams)
            profile_add_note(
                collector_header(*stream), QUALITY_SAMPLES, NULL,
                "a moment went unsampled after a CPU came online or the target changed its cgroup", NULL, 0);
        break;
    case EVENT_KERNEL_SYMBOL:
        add_kernel_symbol(collector, event);
        break;
    case EVENT_CGROUP:
        cgroup_table_add(&collector->cgroups, event->cgroup.id, event->cgroup.path);
        break;
    }
}

struct event_handler collector_handler(struct collector *collector)
{
    return (struct event_handler){handle, collector};
}

int64_t collector_perishable_at(const struct collector *collector)
{
    return collector->perishable_at;
}

struct process_table *collector_processes(struct collector *collector)
{
    return &collector->processes;
}

struct profile *collector_header(struct stream *stream)
{
    return window_builder_header(&stream->builder);
}

size_t collector_open_bytes(const struct stream *stream)
{
    return window_builder_bytes(&stream->builder);
}

void collector_sweep(struct collector *collector, int64_t now)
{
    process_table_sweep(&collector->processes, now);
    unwinder_sweep(collector->unwinder, now);
}

struct window *collector_seal(struct stream *stream, struct span span)
{
    vector_for_each (symbol, &stream->collector->kernel_symbols)
        window_builder_add_kernel_symbol(&stream->builder, *symbol);
    int64_t clock_offset = stream->collector->options.live ? clock_realtime() - clock_monotonic() : 0;
    struct window *sealed = window_builder_seal(&stream->builder, span, clock_offset);
    if (stream->listener.sealed) {
        SCOPED(stack_carrier_deinit) struct stack_carrier carrier = {.from = sealed, .to = &stream->builder};
        stream->listener.sealed(stream->listener.context, &carrier);
    }
    return sealed;
}
