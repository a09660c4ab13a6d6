#include "lib/collect/recorder.h"

#include <errno.h>
#include <poll.h>
#include <sys/utsname.h>

#include "lib/base/threads.h"
#include "lib/collect/attach.h"
#include "lib/collect/kind_set.h"
#include "lib/collect/stack_capture.h"

#define UPKEEP_INTERVAL SECOND
#define CALM_TIME (30 * SECOND)
#define ALERT_TIME (120 * SECOND)
#define ALERT_TIMEOUT (80 * MILLISECOND)
#define FIRST_TIMEOUT (10 * MILLISECOND)

struct watched_task {
    pid_t id;
    uint64_t start_time;
    bool is_thread;
};

struct recorder {
    struct recorder_options options;
    char *description;
    struct merge *merge;
    struct kind_set kinds;
    struct perf_sampling sampling;
    struct stack_capture capture;
    struct collector *collector;
    struct perf_source *source;
    struct reach reach;
    VECTOR(struct watched_task) watched;
    bool misses_mappings; /* Threads that have no events may change what the sampled ones run. */
    size_t refused_threads;

    int64_t started_at, upkeep_at, window_started_at; /* Monotonic. */
    int64_t stopped_at;
    uint64_t exits;
    int64_t exit_seen_at, looked_for_at;
    int64_t last_window_end; /* On the wall clock. */
};

static void add_trouble(struct recorder *recorder, struct error *error)
{
    if (error)
        kind_set_remark(&recorder->kinds, error->message, error->remedy);
    error_destroy(error);
}

static struct error *open_source(struct recorder *recorder, bool cpu_wide, int cgroup_fd)
{
    const struct recorder_options *options = &recorder->options;
    const struct target *target = options->target;
    bool by_id = target->pids.count || target->tids.count;
    /* Events on threads see only the target, unless a thread or a child has to be told from the rest. */
    bool unfiltered = cpu_wide ? !by_id && !target->names.count : !target->no_children && !target->tids.count;
    struct collector_options collector_options = {
        .filter = {.everything = unfiltered, .children = !target->no_children, .names = &target->names},
        .tids = &target->tids,
        .unit_path = recorder->reach.filter_path,
        .method = options->sampling.method,
        .debug_directories = options->debug_directories,
        .live = true,
    };
    collector_destroy(recorder->collector);
    recorder->collector = collector_create(&collector_options);
    collector_processes(recorder->collector)->counts_escapes = !cpu_wide;
    struct perf_source_options source_options = {
        .sampling = recorder->sampling,
        .cpus = &target->cpus,
        .cgroup_fd = cgroup_fd,
        .kernel = options->kernel,
        .handler = kind_set_connect(&recorder->kinds, recorder->collector),
        .merge = recorder->merge,
        .capture = recorder->capture.bpf,
        .may_skip = kind_set_audits_perf_samples(&recorder->kinds),
    };
    source_options.sampling.cpu_wide = cpu_wide;
    recorder->reach.may_widen =
        !cpu_wide && target->pids.count && perf_sampling_is_clock(&recorder->sampling);
    return perf_source_create(&source_options, &recorder->source);
}

static bool try_cpu_wide(struct recorder *recorder, int cgroup_fd)
{
    error_destroy(open_source(recorder, true, cgroup_fd));
    return recorder->source;
}

/* Without privilege, even a large target gets events on its threads. */
static bool try_enclosure(struct recorder *recorder)
{
    SCOPED_FD int cgroup_fd = reach_open_enclosure(&recorder->reach);
    if (cgroup_fd >= 0 && try_cpu_wide(recorder, cgroup_fd))
        return true;
    enclosure_deinit(&recorder->reach.enclosure);
    return try_cpu_wide(recorder, -1);
}

static struct error *open_events(struct recorder *recorder)
{
    const struct target *target = recorder->options.target;
    SCOPED_FD int cgroup_fd = -1;
    TRY(reach_open_cgroup(&recorder->reach, &cgroup_fd));
    if (target->cpu_wide || target->names.count || (!target->pids.count && !target->tids.count))
        return open_source(recorder, true, cgroup_fd);

    if (reach_starts_wide(&recorder->reach) && try_enclosure(recorder))
        return NULL;
    TRY(open_source(recorder, false, -1));
    TRY(attach_threads(target, recorder->source, &recorder->refused_threads));
    recorder->misses_mappings = !attach_watch_siblings(target, recorder->source);
    return NULL;
}

static void watch_tasks(struct recorder *recorder, const struct id_list *ids, bool are_threads)
{
    vector_for_each (id, ids) {
        struct task_status status = {0};
        procfs_read_status(*id, &status);
        vector_push(&recorder->watched, (struct watched_task){*id, status.start_time, are_threads});
    }
}

static uint64_t clock_period(const struct recorder *recorder)
{
    return (uint64_t)(SECOND / sampling_frequency(&recorder->options.sampling));
}

static struct error *prepare_kinds(struct recorder *recorder)
{
    const struct recorder_options *options = &recorder->options;
    struct kind_setting setting = {.options = options->kind_options,
                                   .target = options->target,
                                   .is_command = options->command,
                                   .sampling = options->sampling,
                                   .kernel = options->kernel,
                                   .merge = recorder->merge,
                                   .max_time_bytes = options->max_time_bytes};
    TRY(kind_set_init(&recorder->kinds, options->kinds, &setting));
    recorder->sampling =
        (struct perf_sampling){.type = PERF_TYPE_SOFTWARE,
                               .config = PERF_COUNT_SW_CPU_CLOCK,
                               .period = clock_period(recorder),
                               .rate = (uint64_t)sampling_frequency(&options->sampling),
                               .register_mask = unwinder_register_mask(),
                               .copy_stack = options->sampling.method != UNWIND_FRAME_POINTERS,
                               .follow_threads = options->target->pids.count,
                               .follow_children = !options->target->no_children,
                               .start_at_exec = options->command};
    TRY(kind_set_tune(&recorder->kinds, &recorder->sampling));
    if (!recorder->kinds.has_perf_samples)
        return NULL;
    recorder->kinds.readers = &recorder->capture.readers;
    return stack_capture_choose(&recorder->capture, options->sampling.capture, &recorder->sampling,
                                options->kernel, recorder->merge);
}

static struct error *start(struct recorder *recorder)
{
    TRY(merge_create(&recorder->merge));
    TRY(prepare_kinds(recorder));
    TRY(open_events(recorder));
    TRY(merge_start(recorder->merge));
    recorder->window_started_at = clock_monotonic();
    attach_load_processes(recorder->options.target, recorder->reach.cgroup_folder,
                          collector_processes(recorder->collector));
    TRY(kind_set_start(&recorder->kinds, &recorder->reach, recorder->source));
    recorder->started_at = recorder->upkeep_at = clock_monotonic();
    /* Only the clock of an audited kind has run while the others loaded their programs. */
    if (!recorder->kinds.items[0].kind->mark)
        recorder->window_started_at = recorder->started_at;
    return NULL;
}

struct error *recorder_create(const struct recorder_options *options, struct recorder **recorder)
{
    TRY(target_check(options->target));
    perf_raise_limits();
    struct recorder *created = memory_allocate(1, sizeof(*created));
    created->options = *options;
    created->reach = (struct reach){.target = options->target, .is_command = options->command};
    created->description =
        options->command ? string_copy(options->command) : target_describe(options->target);
    watch_tasks(created, &options->target->pids, false);
    watch_tasks(created, &options->target->tids, true);
    struct error *error = start(created);
    if (error)
        recorder_destroy(created);
    else
        *recorder = created;
    return error;
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    kind_set_deinit(&recorder->kinds);
    perf_source_destroy(recorder->source);
    stack_capture_deinit(&recorder->capture);
    merge_destroy(recorder->merge);
    collector_destroy(recorder->collector);
    vector_deinit(&recorder->watched);
    reach_deinit(&recorder->reach);
    free(recorder->description);
    free(recorder);
}

static void keep_up(struct recorder *recorder, int64_t now)
{
    struct process_table *table = collector_processes(recorder->collector);
    recorder->upkeep_at = now;
    if (recorder->misses_mappings)
        process_table_distrust(table);
    add_trouble(recorder, perf_source_repair(recorder->source));
    add_trouble(recorder, reach_follow(&recorder->reach, recorder->source, table));
    collector_sweep(recorder->collector, now);
}

static void take_in_events(struct recorder *recorder)
{
    int64_t now = clock_monotonic();
    struct process_table *table = collector_processes(recorder->collector);
    merge_emit(recorder->merge);
    stack_capture_tend(&recorder->capture, clock_monotonic());
    if (reach_should_widen(&recorder->reach, recorder->source, table, clock_period(recorder))) {
        kind_set_settle(&recorder->kinds);
        reach_widen(&recorder->reach, recorder->source, table);
    }
    /* On a starved host the round itself takes seconds, and a new CPU must not wait for another. */
    if (clock_monotonic() - recorder->upkeep_at >= UPKEEP_INTERVAL)
        keep_up(recorder, now);
    kind_set_tend(&recorder->kinds, now);
}

/* Files are best opened while their process still runs, as a command's at the start, or a brief container's.
 */
static int64_t longest_wait(const struct recorder *recorder, int64_t now)
{
    bool is_calm = now - recorder->started_at > CALM_TIME &&
                   now - collector_perishable_at(recorder->collector) > CALM_TIME;
    int64_t timeout = perf_source_interval(recorder->source, is_calm);
    int64_t fleeting_at = collector_processes(recorder->collector)->modules.fleeting_at;
    if (fleeting_at > recorder->started_at && now - fleeting_at < ALERT_TIME && timeout > ALERT_TIMEOUT)
        timeout = ALERT_TIMEOUT;
    int64_t early = FIRST_TIMEOUT + now - recorder->started_at;
    return early < timeout ? early : timeout;
}

/* Returns whether @wake_fd is readable. */
static bool wait_for_events(const struct recorder *recorder, int wake_fd, int64_t due)
{
    int64_t now = clock_monotonic(), timeout = longest_wait(recorder, now);
    struct timespec limit = timespec_of(due - now < timeout ? due - now : timeout);
    struct pollfd waits[] = {{wake_fd, POLLIN, 0}, {merge_fd(recorder->merge), POLLIN, 0}};
    return ppoll(waits, ARRAY_LENGTH(waits), &limit, NULL) > 0 && waits[0].revents;
}

void recorder_run(struct recorder *recorder, struct recorder_client client)
{
    for (int64_t due = client.step(client.context, false); due != RECORDER_STOP;) {
        bool is_woken = wait_for_events(recorder, client.wake_fd, due);
        take_in_events(recorder);
        due = client.step(client.context, is_woken);
    }
    recorder->stopped_at = clock_monotonic();
    perf_source_stop(recorder->source);
    kind_set_flush(&recorder->kinds, true);
    perf_source_catch_up(recorder->source);
}

struct error *recorder_warning(struct recorder *recorder)
{
    return kind_set_warn(&recorder->kinds);
}

static bool have_all_exited(const struct recorder *recorder)
{
    vector_for_each (task, &recorder->watched) {
        struct task_status status;
        bool known = procfs_read_status(task->id, &status);
        if (!known && errno != ESRCH)
            return false;
        if (known && status.start_time == task->start_time &&
            (!status.exited || (!task->is_thread && status.thread_count > 1)))
            return false;
    }
    return recorder->watched.count && !recorder->options.target->names.count;
}

/* An exit is announced a little before /proc shows it, and not at all if its record is lost. */
bool recorder_target_exited(struct recorder *recorder)
{
    int64_t now = clock_monotonic();
    uint64_t exits = perf_source_totals(recorder->source)->exits;
    if (exits != recorder->exits)
        recorder->exit_seen_at = now;
    recorder->exits = exits;
    if (now - recorder->exit_seen_at > UPKEEP_INTERVAL && now - recorder->looked_for_at < UPKEEP_INTERVAL)
        return false;
    bool have_exited = have_all_exited(recorder);
    recorder->looked_for_at = have_exited ? 0 : now;
    return have_exited;
}

static void describe_windows(struct recorder *recorder)
{
    struct utsname system;
    vector_for_each (each, &recorder->kinds) {
        struct profile *profile = collector_header(each->setting.stream);
        profile_set_attribute(profile, ATTRIBUTE_TARGET, recorder->description);
        profile_set_attribute(profile, ATTRIBUTE_HOST, uname(&system) == 0 ? system.nodename : NULL);
    }
    if (!perf_source_sees_kernel(recorder->source))
        kind_set_remark(&recorder->kinds,
                        "kernel frames are left out, and so is the time spent in the kernel",
                        REMEDY_KERNEL_FRAMES);
    if (collector_processes(recorder->collector)->escapes)
        kind_set_remark(&recorder->kinds,
                        "the kernel stopped sampling a process when it ran a setuid or privileged program",
                        "Run Smolder itself with sudo, and add --cpu-wide.");
    if (recorder->misses_mappings)
        kind_set_remark(&recorder->kinds, "libraries that other threads load are noticed up to a second late",
                        "Sample the whole process with -p, or run with sudo and add --cpu-wide.");
    if (recorder->options.sampling.method == UNWIND_FRAME_POINTERS)
        kind_set_remark(&recorder->kinds,
                        "stacks skip the caller of each function that keeps no frame pointer",
                        "Leave out --call-graph fp to see every caller.");
    if (recorder->refused_threads)
        kind_set_remark(&recorder->kinds,
                        "some descendants of the target belong to another user and are left out",
                        "Run with sudo to include them.");
}

struct span recorder_end_window(struct recorder *recorder)
{
    int64_t ended_at = recorder->stopped_at;
    if (!ended_at) {
        kind_set_flush(&recorder->kinds, false);
        /* Catching up may take seconds, and samples that are taken meanwhile go to the next window. */
        ended_at = perf_source_catch_up(recorder->source);
    }
    kind_set_describe(&recorder->kinds);
    describe_windows(recorder);

    /* The length comes from the monotonic clock, so a step of the wall clock moves a window but never
     * stretches it. */
    struct span span = {.end = clock_realtime() - (clock_monotonic() - ended_at)};
    span.start = span.end - (ended_at - recorder->window_started_at);
    if (llabs(span.start - recorder->last_window_end) < 20 * MILLISECOND &&
        recorder->last_window_end < span.end)
        span.start = recorder->last_window_end;
    recorder->window_started_at = ended_at;
    recorder->last_window_end = span.end;
    return span;
}

struct stream *recorder_stream(const struct recorder *recorder, size_t position)
{
    return position < recorder->kinds.count ? recorder->kinds.items[position].setting.stream : NULL;
}

struct window *recorder_seal(struct recorder *recorder)
{
    return collector_seal(recorder_stream(recorder, 0), recorder_end_window(recorder));
}

struct meter_mark recorder_mark(const struct recorder *recorder)
{
    vector_for_each (each, &recorder->kinds)
        if (each->kind->mark)
            return each->kind->mark(each->state);
    return (struct meter_mark){0};
}

const struct profile *recorder_progress(const struct recorder *recorder)
{
    return collector_header(recorder_stream(recorder, 0));
}

const struct error *recorder_refusal(const struct recorder *recorder)
{
    return recorder->kinds.refusal;
}

const struct error *recorder_fallback(const struct recorder *recorder)
{
    return recorder->capture.fallback;
}

const char *recorder_description(const struct recorder *recorder)
{
    return recorder->description;
}

size_t recorder_ring_bytes(const struct recorder *recorder)
{
    return perf_source_ring_bytes(recorder->source);
}
