/* The kernel's own counts for the target's processes, their cgroups and the host, read as each window ends.
 */
#include <math.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/collect/counters/host.h"
#include "lib/collect/counters/oom_kills.h"
#include "lib/collect/counters/processes.h"
#include "lib/collect/counters/throttling.h"
#include "lib/collect/kind.h"

/* Clients can have many slices sealed in a second. Those between two readings get only the last levels. */
#define LONGEST_REST (400 * MILLISECOND)
#define LONG_SLEEP (60 * SECOND)

enum {
    REST_FOR_WORK = 200,
    /* Beyond so many, small processes that have long slept share a row with their like. */
    MANY_PROCESSES = 256,
    SMALL_PROCESS_BYTES = 32 << 20,
};

struct counting {
    const struct kind_setting *setting;
    struct cgroup_controller samples, units;
    struct process_counters processes;
    struct throttling throttling;
    struct oom_kills kills;
    struct host_counters host;
    bool has_run_queues, has_quotas, has_memory_cgroups, is_stopped;
    int64_t described_at, rests_until; /* Monotonic. */
};

static struct error *create(const struct kind_setting *setting, void **state)
{
    struct counting *counting = *state = memory_allocate(1, sizeof(*counting));
    counting->setting = setting;
    counting->has_run_queues = run_queue_is_counted();
    cgroup_controller_init(&counting->samples, CGROUP_SAMPLES);
    if (counting->samples.is_version1)
        cgroup_controller_init(&counting->units, CGROUP_UNITS);
    throttling_init(&counting->throttling);
    counting->has_quotas = cgroup_controller_is_present(&counting->throttling.controller);
    counting->processes = (struct process_counters){.samples = &counting->samples,
                                                    .units = &counting->units,
                                                    .cpu = &counting->throttling.controller,
                                                    .memory = &counting->kills.controller};
    return NULL;
}

static void destroy(void *state)
{
    struct counting *counting = state;
    process_counters_deinit(&counting->processes);
    throttling_deinit(&counting->throttling);
    oom_kills_deinit(&counting->kills);
    cgroup_controller_deinit(&counting->samples);
    cgroup_controller_deinit(&counting->units);
    free(counting);
}

static int compare_pids(const void *left, const void *right)
{
    return COMPARE(*(const int *)left, *(const int *)right);
}

/* A process joins and leaves a cgroup without an event, so there the table cannot say who belongs. */
static void list_processes(const struct kind_setting *setting, struct id_list *pids)
{
    if (setting->reach->cgroup_folder) {
        cgroup_list_processes(setting->reach->cgroup_folder, pids);
        return;
    }
    hash_map_for_each (entry, &collector_processes(setting->collector)->processes)
        if (entry->value->pid > 0 && (entry->value->selected || entry->value->followed))
            vector_push(pids, entry->value->pid);
    vector_sort(pids, compare_pids);
}

static void read_counters(struct counting *counting, struct profile *header)
{
    int64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    double host[COUNTER_COUNT] = {0};
    host_counters_read(&counting->host, host);
    counter_rows_add(header, (struct counter_owner){0}, host);
    throttling_read(&counting->throttling);
    oom_kills_read(&counting->kills, header);
    SCOPED(id_list_deinit) struct id_list pids = {0};
    list_processes(counting->setting, &pids);
    process_counters_read(&counting->processes, &pids, collector_processes(counting->setting->collector));
    int64_t rest = REST_FOR_WORK * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
    counting->rests_until = counting->processes.read_at + (rest < LONGEST_REST ? rest : LONGEST_REST);
}

/* Returns the path of its quota, or NULL. */
static const char *join_cgroups(struct counting *counting, const struct counted_process *process)
{
    if (process->is_kernel_thread)
        return NULL;
    if (process->memory_path)
        oom_kills_add_member(&counting->kills, process->memory_path, &process->name, process->resident);
    return process->cpu_path ? throttling_add_member(&counting->throttling, process->cpu_path, &process->name,
                                                     (double)process->running)
                             : NULL;
}

static bool shares_row(const struct counting *counting, const struct counted_process *process, int64_t now)
{
    return counting->processes.processes.count > MANY_PROCESSES && process->resident < SMALL_PROCESS_BYTES &&
           (!process->ran_at || now - process->ran_at > LONG_SLEEP);
}

static void add_processes(struct counting *counting, struct profile *header, int64_t now)
{
    double length = (double)(now - counting->described_at);
    hash_map_for_each (entry, &counting->processes.processes) {
        struct counted_process *process = entry->value;
        double share = process->resident > 0 ? fmin((double)(now - process->born_at) / length, 1) : 0;
        double values[COUNTER_COUNT] = {
            [COUNTER_RUNQUEUE] = (double)process->delay,
            [COUNTER_RUNNING] = (double)process->running,
            [COUNTER_RESIDENT] = process->resident * share,
            [COUNTER_ANONYMOUS] = process->anonymous * share,
            [COUNTER_OBSERVED] = share,
        };
        struct process_name name = process->name;
        name.pid = shares_row(counting, process, now) ? 0 : name.pid;
        counter_rows_add(
            header, (struct counter_owner){&name, &process->cgroup, join_cgroups(counting, process)}, values);
        process->running = process->delay = 0;
    }
    counting->described_at = now;
}

/* The path of the cgroup that the target is all of, or NULL. */
static char *find_scope(const struct counting *counting)
{
    const struct target *target = counting->setting->target;
    const char *folder = counting->setting->reach->cgroup_folder;
    if (!folder)
        return target->pids.count || target->tids.count || target->names.count ? NULL : string_copy("/");
    if (counting->setting->reach->filter_path)
        return string_copy(counting->setting->reach->filter_path);
    const char *path = folder + strlen(counting->samples.mount ? counting->samples.mount : folder);
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    return length ? memory_copy(path, length) : NULL;
}

static struct error *start(void *state)
{
    struct counting *counting = state;
    SCOPED_FREE char *scope = find_scope(counting);
    oom_kills_init(&counting->kills, scope);
    counting->has_memory_cgroups = cgroup_controller_is_present(&counting->kills.controller);
    /* The first reading only finds where each count stands. */
    SCOPED(profile_deinit) struct profile unused;
    profile_init(&unused);
    read_counters(counting, &unused);
    add_processes(counting, &unused, clock_monotonic());
    return NULL;
}

static void flush(void *state, bool is_last)
{
    struct counting *counting = state;
    counting->is_stopped = is_last;
}

static bool is_counted(const struct counting *counting, enum counter counter)
{
    if (counter == COUNTER_RUNQUEUE)
        return counting->has_run_queues;
    if (counter >= COUNTER_THROTTLED && counter <= COUNTER_QUOTA)
        return counting->has_quotas;
    return counter < COUNTER_PRESSURE_CPU || counting->host.is_counted[counter];
}

static void add_value_types(const struct counting *counting, struct profile *header)
{
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        if (is_counted(counting, counter))
            counter_add_value_type(header, counter);
    if (!counting->has_quotas)
        kind_remark(counting->setting, "throttling is not counted without the cgroup controller cpu",
                    "Mount it below /sys/fs/cgroup.");
    if (!counting->has_memory_cgroups)
        kind_remark(counting->setting, "OOM kills have no owner without the cgroup controller memory",
                    "Mount it below /sys/fs/cgroup, or boot with cgroup_enable=memory.");
    if (!counting->host.is_counted[COUNTER_PRESSURE_CPU])
        kind_remark(counting->setting, "this kernel does not count pressure", "Boot it with psi=1.");
    if (!counting->has_run_queues)
        kind_remark(counting->setting, "this kernel does not count run-queue delay",
                    "Use one that is built with CONFIG_SCHED_INFO.");
}

static void describe(void *state, struct profile *header)
{
    struct counting *counting = state;
    add_value_types(counting, header);
    if (counting->is_stopped || clock_monotonic() >= counting->rests_until)
        read_counters(counting, header);
    add_processes(counting, header, clock_monotonic());
    throttling_add_rows(&counting->throttling, header);
}

static const struct sample_schema schema = {.resolve_rows = counter_rows_resolve};

const struct kind counters_kind = {
    .name = KIND_COUNTERS,
    .schema = &schema,
    .create = create,
    .destroy = destroy,
    .start = start,
    .flush = flush,
    .describe = describe,
};
