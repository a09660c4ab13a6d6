#include "lib/collect/recorder.h"

#include <errno.h>
#include <sys/utsname.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/collect/attach.h"
#include "lib/collect/audit.h"
#include "lib/collect/cpu_time.h"
#include "lib/collect/kind_run.h"
#include "lib/collect/rate_governor.h"
#include "lib/collect/reach.h"

#define UPKEEP_INTERVAL SECOND
#define AUDIT_INTERVAL (500 * MILLISECOND)
#define FIRST_TIMEOUT (10 * MILLISECOND)

enum {
    URGENT_GAP_PERIODS = 10
};

struct watched_task {
    pid_t id;
    uint64_t start_time;
    bool is_thread;
};

struct recorder {
    struct recorder_options options;
    char *description;
    uint64_t period;
    bool misses_mappings; /* Threads that have no events may change what the sampled ones run. */
    struct collector *collector;
    struct stream *stream;
    struct cpu_time cpu_time;
    struct perf_source *source;
    struct kind_run run;
    struct rate_governor governor;
    VECTOR(struct watched_task) watched;
    struct reach reach;
    size_t refused_threads;
    struct cpu_meter meter;
    struct audit audit;
    uint64_t sealed_time; /* That which the samples of all sealed windows stand for. */

    int64_t started_at, upkeep_at, audited_at, window_started_at; /* Monotonic. */
    int64_t stopped_at;
    int64_t last_window_end; /* On the wall clock. */
};

static void add_remark(struct recorder *recorder, const char *cause, const char *remedy)
{
    profile_add_note(collector_header(recorder->stream), QUALITY_SAMPLES, NULL, cause, remedy, 0);
}

static void add_trouble(struct recorder *recorder, struct error *error)
{
    if (error)
        add_remark(recorder, error->message, error->remedy);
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
        .method = options->sampling.method,
        .live = true,
    };
    collector_destroy(recorder->collector);
    recorder->collector = collector_create(&collector_options);
    recorder->stream = recorder->run.setting.stream =
        collector_add_stream(recorder->collector, options->kind ? &options->kind->schema : &cpu_time_schema);
    recorder->cpu_time = (struct cpu_time){recorder->collector, recorder->stream, recorder->period};
    collector_processes(recorder->collector)->counts_escapes = !cpu_wide;
    struct perf_source_options source_options = {
        .sampling = {.type = PERF_TYPE_SOFTWARE,
                     .config = PERF_COUNT_SW_CPU_CLOCK,
                     .period = recorder->period,
                     .rate = (uint64_t)options->sampling.frequency,
                     .register_mask = unwinder_register_mask(),
                     .copy_stack = options->sampling.method != UNWIND_FRAME_POINTERS,
                     .cpu_wide = cpu_wide,
                     .follow_threads = target->pids.count,
                     .follow_children = !target->no_children,
                     .start_at_exec = options->command},
        .cpus = &target->cpus,
        .cgroup_fd = cgroup_fd,
        .opener = options->opener,
        .handler = cpu_time_handler(&recorder->cpu_time),
        .probes_lua = !options->kind,
    };
    kind_run_connect(&recorder->run, &source_options, recorder->collector);
    recorder->reach.may_widen =
        !cpu_wide && target->pids.count && perf_sampling_is_clock(&source_options.sampling);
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

static struct error *start_sampling(struct recorder *recorder)
{
    const struct target *target = recorder->options.target;
    SCOPED_FD int cgroup_fd = -1;
    TRY(kind_run_init(&recorder->run));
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

static struct meter_reading read_meter(struct recorder *recorder, bool search)
{
    recorder->audited_at = clock_monotonic();
    return cpu_meter_read(&recorder->meter, recorder->reach.cgroup_folder,
                          collector_processes(recorder->collector), search);
}

struct error *recorder_create(const struct recorder_options *options, struct recorder **recorder)
{
    TRY(target_check(options->target));
    perf_raise_limits();
    struct recorder *created = memory_allocate(1, sizeof(*created));
    created->options = *options;
    created->reach = (struct reach){.target = options->target, .is_command = options->command};
    cpu_meter_init(&created->meter, options->target);
    created->run = (struct kind_run){.kind = options->kind,
                                     .setting = {.options = options->kind_options,
                                                 .target = options->target,
                                                 .is_command = options->command,
                                                 .frequency = options->sampling.frequency,
                                                 .method = options->sampling.method,
                                                 .cgroup = &created->reach.cgroup_inode}};
    if (!options->sampling.frequency)
        created->options.sampling.frequency = DEFAULT_FREQUENCY;
    created->period = created->audit.period = (uint64_t)(SECOND / created->options.sampling.frequency);
    created->description =
        options->command ? string_copy(options->command) : target_describe(options->target);
    watch_tasks(created, &options->target->pids, false);
    watch_tasks(created, &options->target->tids, true);

    struct error *error = start_sampling(created);
    if (error) {
        recorder_destroy(created);
        return error;
    }
    created->started_at = created->upkeep_at = created->window_started_at = clock_monotonic();
    attach_load_processes(options->target, created->reach.cgroup_folder,
                          collector_processes(created->collector));
    if (!options->kind)
        read_meter(created, false);
    error = kind_run_start(&created->run, created->source);
    if (error) {
        recorder_destroy(created);
        return error;
    }
    /* Loading BPF takes a while. */
    if (options->kind && options->kind->start)
        created->started_at = created->window_started_at = clock_monotonic();
    *recorder = created;
    return NULL;
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    kind_run_deinit(&recorder->run);
    perf_source_destroy(recorder->source);
    collector_destroy(recorder->collector);
    vector_deinit(&recorder->watched);
    reach_deinit(&recorder->reach);
    cpu_meter_deinit(&recorder->meter);
    free(recorder->description);
    free(recorder);
}

int recorder_fd(const struct recorder *recorder)
{
    return perf_source_fd(recorder->source);
}

/* A command maps its files at the start, and they are best opened while it still runs. */
int64_t recorder_timeout(const struct recorder *recorder)
{
    int64_t interval = perf_source_interval(recorder->source);
    int64_t early = FIRST_TIMEOUT + clock_monotonic() - recorder->started_at;
    return early < interval ? early : interval;
}

/* Read the events and drain first. */
static void settle_audit(struct recorder *recorder)
{
    if (recorder->run.kind)
        return;
    const struct perf_source *source = recorder->source;
    const struct process_table *table = collector_processes(recorder->collector);
    struct profile *profile = collector_header(recorder->stream);
    bool cpu_wide = perf_source_is_cpu_wide(source);
    struct audit_evidence evidence = {
        .events = *perf_source_totals(source),
        .kept = recorder->sealed_time + profile->audit.sampled,
        .period = recorder->period << recorder->governor.halvings,
        .cpus = perf_source_cpu_count(source),
        .threads = cpu_wide ? 0 : table->threads.count + 1,
        .is_shared = cpu_wide || perf_source_may_count_twice(source),
        .sees_kernel = perf_source_sees_kernel(source),
        .had_escapes = !cpu_wide && table->escapes,
    };
    evidence.meter = read_meter(recorder, evidence.events.overflows > recorder->audit.last.events.overflows);
    audit_settle(&recorder->audit, &evidence, profile);
}

/* In this order, a sample that falls between the two makes a surplus, and not a loss. */
static void catch_up(struct recorder *recorder)
{
    perf_source_read_events(recorder->source);
    kind_run_drain(&recorder->run, recorder->source);
}

static bool has_new_losses(const struct recorder *recorder)
{
    const struct perf_totals *now = perf_source_totals(recorder->source),
                             *then = &recorder->audit.last.events;
    return now->overflows != then->overflows || now->lost != then->lost ||
           now->throttled != then->throttled || now->gaps != then->gaps;
}

void recorder_poll(struct recorder *recorder)
{
    int64_t now = clock_monotonic();
    struct perf_source *source = recorder->source;
    struct process_table *table = collector_processes(recorder->collector);
    kind_run_drain(&recorder->run, source);
    if (reach_should_widen(&recorder->reach, source, table, recorder->period)) {
        catch_up(recorder);
        settle_audit(recorder);
        reach_widen(&recorder->reach, source, table);
    }
    if (now - recorder->upkeep_at < UPKEEP_INTERVAL)
        return;
    recorder->upkeep_at = now;
    if (recorder->misses_mappings)
        process_table_distrust(table);
    add_trouble(recorder, perf_source_repair(source));
    add_trouble(recorder, reach_follow(&recorder->reach, source, table));
    if (has_new_losses(recorder) && !recorder->run.kind) {
        catch_up(recorder);
        settle_audit(recorder);
    }
    collector_sweep(recorder->collector, now);
    /* Threads keep the period that they inherited, so only CPU-wide events can all change together. */
    if (perf_source_is_cpu_wide(source) && !recorder->run.kind &&
        rate_governor_update(&recorder->governor, perf_source_totals(source)->lost))
        perf_source_change_period(source, recorder->period << recorder->governor.halvings);
    if (recorder->governor.halvings)
        add_remark(recorder, "the rate was lowered because samples kept being lost",
                   "Later samples count for more, so shares hold. Choose a lower rate with -F.");
}

struct error *recorder_warning(struct recorder *recorder)
{
    const struct kind *kind = recorder->run.kind;
    return kind && kind->warn ? kind->warn(recorder->run.state) : NULL;
}

bool recorder_target_exited(const struct recorder *recorder)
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

void recorder_stop(struct recorder *recorder)
{
    recorder->stopped_at = clock_monotonic();
    kind_run_stop(&recorder->run, recorder->source);
    settle_audit(recorder);
}

/* Clients can have many slices sealed in a second, and the meter may have many processes to read. */
static bool is_audit_due(const struct recorder *recorder)
{
    return clock_monotonic() - recorder->audited_at >= AUDIT_INTERVAL || has_new_losses(recorder) ||
           audit_gap(&recorder->audit, perf_source_totals(recorder->source)) >
               (double)(URGENT_GAP_PERIODS * recorder->period);
}

static void describe_window(struct recorder *recorder, struct profile *profile)
{
    struct utsname system;
    SCOPED_FREE char *frequency = string_format("%lld", (long long)recorder->options.sampling.frequency);
    profile_set_attribute(profile, ATTRIBUTE_KIND, "cpu");
    profile_set_attribute(profile, ATTRIBUTE_EVENT, "cpu-clock");
    profile_set_attribute(profile, ATTRIBUTE_FREQUENCY, frequency);
    profile_set_attribute(profile, ATTRIBUTE_TARGET, recorder->description);
    profile_set_attribute(profile, ATTRIBUTE_HOST, uname(&system) == 0 ? system.nodename : NULL);
    if (!perf_source_sees_kernel(recorder->source))
        add_remark(recorder, "kernel frames are left out, and so is the time spent in the kernel",
                   REMEDY_KERNEL_FRAMES);
    if (collector_processes(recorder->collector)->escapes)
        add_remark(recorder,
                   "the kernel stopped sampling a process when it ran a setuid or privileged program",
                   "Run Smolder itself with sudo, and add --cpu-wide.");
    if (recorder->misses_mappings)
        add_remark(recorder, "libraries that other threads load are noticed up to a second late",
                   "Sample the whole process with -p, or run with sudo and add --cpu-wide.");
    if (recorder->options.sampling.method == UNWIND_FRAME_POINTERS)
        add_remark(recorder, "stacks skip the caller of each function that keeps no frame pointer",
                   "Leave out --call-graph fp to see every caller.");
    if (recorder->refused_threads)
        add_remark(recorder, "some descendants of the target belong to another user and are left out",
                   "Run with sudo to include them.");
}

struct span recorder_end_window(struct recorder *recorder)
{
    if (!recorder->stopped_at) {
        catch_up(recorder);
        if (is_audit_due(recorder))
            settle_audit(recorder);
    }
    struct profile *profile = collector_header(recorder->stream);
    describe_window(recorder, profile);
    kind_run_describe(&recorder->run, profile);
    audit_close_window(&recorder->audit, profile);
    recorder->sealed_time += profile->audit.sampled;

    /* The length comes from the monotonic clock, so a step of the wall clock moves a window but never
     * stretches it. */
    int64_t now = clock_monotonic(), ended_at = recorder->stopped_at ? recorder->stopped_at : now;
    struct span span = {.end = clock_realtime() - (now - ended_at)};
    span.start = span.end - (ended_at - recorder->window_started_at);
    if (llabs(span.start - recorder->last_window_end) < 20 * MILLISECOND &&
        recorder->last_window_end < span.end)
        span.start = recorder->last_window_end;
    recorder->window_started_at = ended_at;
    recorder->last_window_end = span.end;
    return span;
}

struct stream *recorder_stream(const struct recorder *recorder)
{
    return recorder->stream;
}

struct window *recorder_seal(struct recorder *recorder)
{
    return collector_seal(recorder->stream, recorder_end_window(recorder));
}

struct meter_mark recorder_mark(const struct recorder *recorder)
{
    /* Not every seal reads the meter. */
    struct meter_mark mark = cpu_meter_mark(&recorder->meter);
    mark.total += recorder->sealed_time - recorder->audit.last.kept;
    return mark;
}

const struct profile *recorder_progress(const struct recorder *recorder)
{
    return collector_header(recorder->stream);
}

const char *recorder_description(const struct recorder *recorder)
{
    return recorder->description;
}

size_t recorder_ring_bytes(const struct recorder *recorder)
{
    return perf_source_ring_bytes(recorder->source);
}
