#include "lib/collect/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/utsname.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/collect/attach.h"
#include "lib/collect/kind_run.h"
#include "lib/collect/rate_governor.h"

#define UPKEEP_INTERVAL SECOND
#define AUDIT_INTERVAL (4 * SECOND)
#define FIRST_TIMEOUT (10 * MILLISECOND)

/* Past this, events on whole CPUs cost less than one for each thread on each CPU. */
enum {
    MAX_SEPARATE_THREADS = 128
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
    bool cpu_wide;
    bool misses_mappings; /* Threads that have no events may change what the sampled ones run. */
    struct collector *collector;
    struct perf_source *source;
    struct kind_run run;
    struct rate_governor governor;
    VECTOR(struct watched_task) watched;
    char *cgroup_folder;
    ino_t cgroup_inode;
    size_t refused_threads;
    double audited_time; /* CPU time that the events had counted at the last audit. */
    double sealed_time;  /* That which the windows sealed since then account for. */

    int64_t started_at, upkeep_at, audited_at, window_started_at; /* Monotonic. */
    int64_t stopped_at;
    int64_t last_window_end; /* On the wall clock. */
};

static void add_remark(struct recorder *recorder, const char *cause, const char *remedy)
{
    profile_add_note(collector_profile(recorder->collector), QUALITY_SAMPLES, NULL, cause, remedy, 0);
}

static void add_trouble(struct recorder *recorder, struct error *error)
{
    if (error)
        add_remark(recorder, error->message, error->remedy);
    error_destroy(error);
}

static struct error *open_cgroup(struct recorder *recorder, int *fd)
{
    SCOPED_FREE char *folder = NULL;
    TRY(target_locate_cgroup(recorder->options.target, &folder));
    if (!folder)
        return NULL;
    struct stat status;
    *fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*fd < 0 || fstat(*fd, &status) != 0)
        return error_from_errno(errno, "cannot open %s", folder);
    free(recorder->cgroup_folder);
    recorder->cgroup_folder = TAKE(folder);
    recorder->cgroup_inode = status.st_ino;
    return NULL;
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
        .period = recorder->period,
        .live = true,
        .schema = options->kind ? &options->kind->schema : NULL,
    };
    collector_destroy(recorder->collector);
    recorder->collector = collector_create(&collector_options);
    collector_processes(recorder->collector)->counts_escapes = !cpu_wide;
    recorder->cpu_wide = cpu_wide;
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
        .handler = collector_handler(recorder->collector),
        .probes_lua = !options->kind,
    };
    kind_run_connect(&recorder->run, &source_options, recorder->collector);
    return perf_source_create(&source_options, &recorder->source);
}

static struct error *start_sampling(struct recorder *recorder)
{
    const struct target *target = recorder->options.target;
    SCOPED_FD int cgroup_fd = -1;
    TRY(kind_run_init(&recorder->run));
    TRY(open_cgroup(recorder, &cgroup_fd));
    if (target->cpu_wide || target->names.count || (!target->pids.count && !target->tids.count))
        return open_source(recorder, true, cgroup_fd);

    if (attach_count_threads(target) > MAX_SEPARATE_THREADS) {
        struct error *refusal = open_source(recorder, true, -1);
        if (!refusal)
            return NULL;
        error_destroy(refusal);
    }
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

struct error *recorder_create(const struct recorder_options *options, struct recorder **recorder)
{
    TRY(target_check(options->target));
    perf_raise_limits();
    struct recorder *created = memory_allocate(1, sizeof(*created));
    created->options = *options;
    created->run = (struct kind_run){.kind = options->kind,
                                     .setting = {.options = options->kind_options,
                                                 .target = options->target,
                                                 .is_command = options->command,
                                                 .frequency = options->sampling.frequency,
                                                 .method = options->sampling.method,
                                                 .cgroup = &created->cgroup_inode}};
    if (!options->sampling.frequency)
        created->options.sampling.frequency = DEFAULT_FREQUENCY;
    created->period = (uint64_t)(SECOND / created->options.sampling.frequency);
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
    attach_load_processes(options->target, created->cgroup_folder, collector_processes(created->collector));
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
    free(recorder->cgroup_folder);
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

/* A unit gets a new cgroup each time it restarts, and events on the old one fall silent. */
static void follow_cgroup(struct recorder *recorder)
{
    struct stat status;
    if (!recorder->cgroup_folder ||
        (stat(recorder->cgroup_folder, &status) == 0 && status.st_ino == recorder->cgroup_inode))
        return;
    SCOPED_FD int fd = -1;
    struct error *error = open_cgroup(recorder, &fd);
    add_trouble(recorder, error ? error : perf_source_change_cgroup(recorder->source, fd));
}

void recorder_poll(struct recorder *recorder)
{
    int64_t now = clock_monotonic();
    kind_run_drain(&recorder->run, recorder->source);
    if (now - recorder->upkeep_at < UPKEEP_INTERVAL)
        return;
    recorder->upkeep_at = now;
    collector_sweep(recorder->collector, now);
    if (recorder->misses_mappings)
        process_table_distrust(collector_processes(recorder->collector));
    add_trouble(recorder, perf_source_follow_hotplug(recorder->source));
    follow_cgroup(recorder);
    /* Threads keep the period that they inherited, so only CPU-wide events can all change together. */
    const uint64_t *quality = collector_profile(recorder->collector)->quality;
    if (recorder->cpu_wide && !recorder->run.kind &&
        rate_governor_update(&recorder->governor, quality[QUALITY_LOST]))
        perf_source_change_period(recorder->source, recorder->period << recorder->governor.halvings);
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

static double open_window_time(const struct recorder *recorder)
{
    const struct profile *profile = collector_profile(recorder->collector);
    uint64_t dropped = profile->quality[QUALITY_LOST] + profile->quality[QUALITY_THROTTLED];
    return profile_total(profile, 1) + (double)dropped * (double)recorder->period;
}

/* Each new thread starts with a whole period to run before its first sample, and many never get there. */
static void note_unsampled_time(struct recorder *recorder, double total)
{
    double counted = total - recorder->audited_time, sampled = open_window_time(recorder);
    double missed = counted - recorder->sealed_time - sampled;
    /* Part of a run is less sure, as threads carry time over. One wording keeps history's notes few. */
    bool is_whole_run = recorder->stopped_at && !recorder->audited_at;
    recorder->audited_at = clock_monotonic();
    recorder->audited_time = total;
    recorder->sealed_time = -sampled;
    if (recorder->cpu_wide || missed < 0.1 * counted ||
        missed < (is_whole_run ? 10 : 50) * (double)recorder->period)
        return;
    SCOPED_FREE char *cause = string_format(
        "%s%.0f%% of the CPU time was not sampled: it went to %sthreads or processes that ran too briefly",
        is_whole_run ? "" : "at times, over ", is_whole_run ? 100 * missed / counted : 10,
        perf_source_sees_kernel(recorder->source) ? "" : "the kernel, or to ");
    add_remark(recorder, cause, "Run with sudo and add --cpu-wide, or raise the rate with -F.");
}

/* A recorder that never stops has to look on the way. */
static void audit_before_seal(struct recorder *recorder)
{
    int64_t last = recorder->audited_at ? recorder->audited_at : recorder->started_at;
    if (!recorder->stopped_at && !recorder->cpu_wide && clock_monotonic() - last >= AUDIT_INTERVAL)
        note_unsampled_time(recorder, (double)perf_source_count_threads(recorder->source));
    recorder->sealed_time += open_window_time(recorder);
}

void recorder_stop(struct recorder *recorder)
{
    recorder->stopped_at = clock_monotonic();
    uint64_t counted = kind_run_stop(&recorder->run, recorder->source);
    if (!recorder->run.kind)
        note_unsampled_time(recorder, (double)counted);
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

struct window *recorder_seal(struct recorder *recorder)
{
    if (!recorder->stopped_at)
        kind_run_drain(&recorder->run, recorder->source);
    struct profile *profile = collector_profile(recorder->collector);
    describe_window(recorder, profile);
    kind_run_describe(&recorder->run, profile);
    if (!recorder->run.kind)
        audit_before_seal(recorder);
    rate_governor_restart_count(&recorder->governor, profile->quality[QUALITY_LOST]);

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
    return collector_seal(recorder->collector, span);
}

const struct profile *recorder_progress(const struct recorder *recorder)
{
    return collector_profile(recorder->collector);
}

const char *recorder_description(const struct recorder *recorder)
{
    return recorder->description;
}

size_t recorder_ring_bytes(const struct recorder *recorder)
{
    return perf_source_ring_bytes(recorder->source);
}
