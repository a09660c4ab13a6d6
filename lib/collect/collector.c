#include "lib/collect/collector.h"

#include "lib/base/clock.h"
#include "lib/collect/labeller.h"
#include "lib/collect/shortfall.h"

enum {
    MAX_KERNEL_SYMBOLS = 4096
};

struct stream {
    struct collector *collector;
    const struct sample_schema *schema;
    struct labeller labeller;
    struct window *window;
    VECTOR(double) row_samples;
    size_t max_time_bytes;
};

struct collector {
    struct collector_options options;
    struct process_table processes;
    struct cgroup_table cgroups;
    struct unwinder *unwinder;
    VECTOR(struct stream *) streams;
    VECTOR(struct kernel_symbol) kernel_symbols; /* Oldest first. The names are owned. */
};

static void open_window(struct stream *stream)
{
    stream->window = window_create();
    const struct sample_schema *schema = stream->schema;
    for (size_t i = 0; i < ARRAY_LENGTH(schema->values) && schema->values[i].name; i++)
        profile_add_value_type(&stream->window->profile, schema->values[i].name, schema->values[i].unit);
    labeller_start(&stream->labeller, &stream->window->profile);
}

struct collector *collector_create(const struct collector_options *options)
{
    struct collector *collector = memory_allocate(1, sizeof(*collector));
    collector->options = *options;
    process_table_init(&collector->processes, options->filter, options->live);
    cgroup_table_init(&collector->cgroups, options->live);
    collector->unwinder =
        unwinder_create(options->method, options->live ? &live_target_reader : &absent_target_reader);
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
    *stream = (struct stream){.collector = collector,
                              .schema = schema,
                              .labeller = {.cgroups = &collector->cgroups, .own_key = schema->label}};
    open_window(stream);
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
    vector_deinit(&stream->row_samples);
    window_destroy(stream->window);
    labeller_deinit(&stream->labeller);
    free(stream);
}

void collector_keep_times(struct stream *stream, size_t max_bytes)
{
    stream->max_time_bytes = max_bytes;
}

static stack_id push_frame(struct profile *profile, stack_id caller, struct frame frame)
{
    return stack_trie_push(&profile->stacks, caller, profile_add_frame(profile, &frame));
}

static stack_id push_truncation(struct window *window, enum stack_end end, struct module *module)
{
    struct frame marker = {.name = profile_intern(&window->profile, FRAME_NAME_TRUNCATED),
                           .line = end,
                           .module = window_add_module(window, module),
                           .kind = FRAME_MARKER};
    return push_frame(&window->profile, STACK_EMPTY, marker);
}

static stack_id push_user_frames(struct window *window, const struct process *process,
                                 const struct user_stack *user)
{
    struct profile *profile = &window->profile;
    for (size_t i = 0; i < user->notes.count; i++)
        profile_add_note(profile, QUALITY_SAMPLES, process->comm, user->notes.items[i].cause,
                         user->notes.items[i].remedy, 1);
    struct module *module = user->frames[user->count - 1].module;
    module_id id = window_add_module(window, module);
    stack_id stack = user->end == STACK_COMPLETE ? STACK_EMPTY : push_truncation(window, user->end, module);
    for (size_t i = user->count; i-- > 0;) {
        const struct user_frame *walked = &user->frames[i];
        if (walked->module != module) {
            module = walked->module;
            id = window_add_module(window, module);
        }
        /* An address outside every file names nothing, and would only keep equal stacks apart. */
        struct frame frame = {.address = module ? walked->address : 0,
                              .name = profile_intern(profile, walked->name),
                              .file = profile_intern(profile, walked->file),
                              .line = walked->line,
                              .flags = walked->is_inlined ? FRAME_INLINED : 0,
                              .module = id,
                              .kind = walked->is_generated ? FRAME_JIT : FRAME_USER};
        stack = push_frame(profile, stack, frame);
    }
    return stack;
}

static stack_id push_kernel_frames(struct profile *profile, stack_id stack, struct call_chain chain)
{
    for (size_t i = chain.count; i-- > 0;)
        stack = push_frame(profile, stack,
                           (struct frame){.address = chain.addresses[i] - (i > 0), .kind = FRAME_KERNEL});
    return stack;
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
    if (!is_wanted(collector, thread))
        return false;
    /* io_uring's workers belong to a process but never leave the kernel. Their pc is zero. */
    uint64_t pc = sample->registers ? unwinder_sampled_address(sample) : 0;
    bool is_mapped = process_table_prepare(&collector->processes, thread, pc, event->time);

    struct window *window = stream->window;
    stack_id stack = STACK_EMPTY;
    if (sample->kernel_chain_cut)
        stack = push_truncation(window, STACK_KERNEL_TOO_DEEP, NULL);
    else if (pc && !is_mapped)
        stack = push_truncation(window, STACK_MAPPINGS_UNKNOWN, NULL);
    else if (pc)
        stack = push_user_frames(window, thread->process,
                                 unwinder_walk(collector->unwinder, thread, sample, event->time));
    stack = push_kernel_frames(&window->profile, stack, sample->kernel);
    if (stack == STACK_EMPTY)
        stack = push_frame(&window->profile, stack, (struct frame){.kind = FRAME_USER});

    struct row row = {.stack = stack, .labels = labeller_label(&stream->labeller, thread, event)};
    size_t at = profile_add_row(&window->profile, row, sample->values);
    window->profile.quality[QUALITY_SAMPLES] += sample->count;
    for (size_t i = 0; i < window->profile.value_count; i++)
        if (stream->schema->values[i].is_audited && (event->pid || sample->registers))
            window->profile.audit.sampled += (uint64_t)sample->values[i];
    vector_resize(&stream->row_samples, window->profile.rows.count);
    stream->row_samples.items[at] += (double)sample->count;
    if (position)
        *position = at;
    return true;
}

void collector_add_values(struct stream *stream, size_t position, const double *values)
{
    struct profile *profile = &stream->window->profile;
    for (size_t i = 0; i < profile->value_count; i++)
        profile_row_values(profile, position)[i] += values[i];
}

void collector_add_loss(struct stream *stream, const struct event *event)
{
    if (event->type == EVENT_LOST)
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
        .path = event->mmap.path,
        .identity = {event->mmap.device, event->mmap.inode, event->mmap.generation,
                     clock_realtime() - (now - time)},
        .time = time,
    };
    process_table_map(&collector->processes, event->pid, request, event->mmap.offset);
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
                "up to a second went unsampled after a CPU came online or the target changed its cgroup",
                NULL, 0);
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

struct process_table *collector_processes(struct collector *collector)
{
    return &collector->processes;
}

struct profile *collector_header(struct stream *stream)
{
    return &stream->window->profile;
}

size_t collector_open_bytes(const struct stream *stream)
{
    return window_bytes(stream->window);
}

void collector_sweep(struct collector *collector, int64_t now)
{
    process_table_sweep(&collector->processes, now);
    unwinder_sweep(collector->unwinder, now);
}

/* Added only now, so that no view of the open window can choose it. */
static void add_sample_counts(struct stream *stream, struct profile *profile)
{
    int position = profile_add_value_type(profile, VALUE_SAMPLES, "count");
    for (size_t row = 0; row < stream->row_samples.count; row++)
        profile_row_values(profile, row)[position] = stream->row_samples.items[row];
    stream->row_samples.count = 0;
}

struct window *collector_seal(struct stream *stream, struct span span)
{
    struct window *window = stream->window;
    add_sample_counts(stream, &window->profile);
    profile_add_span(&window->profile, span);
    /* Sealed rows are only ever read in order, so their index may go stale. */
    vector_for_each (row, &window->profile.rows)
        row->time = span.start;
    vector_for_each (symbol, &stream->collector->kernel_symbols)
        window_add_kernel_symbol(window, *symbol);
    open_window(stream);
    return window;
}
