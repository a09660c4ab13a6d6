#include "lib/collect/cpu_meter.h"

#include <errno.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/collect/attach.h"

enum {
    LARGEST_STAT = 16 << 20,
    MAX_GENERATIONS = 64,
};

/* One reading as it is worked out. */
struct count {
    uint64_t total;
    int64_t correction; /* For what joined the total or left it without running. */
    enum meter_precision precision;
};

static uint64_t tick_length(void)
{
    return (uint64_t)(SECOND / sysconf(_SC_CLK_TCK));
}

static void doubt(struct count *count, enum meter_precision precision)
{
    if (precision < count->precision)
        count->precision = precision;
}

static uint64_t busy_ticks(char *fields)
{
    /* User, nice, system, idle, iowait, hardirq and softirq. */
    static const bool is_busy[] = {true, true, true, false, false, true, true};
    uint64_t ticks = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(is_busy); i++)
        ticks += strtoull(fields, &fields, 10) * is_busy[i];
    return ticks;
}

static struct count count_cpus(const struct id_list *cpus)
{
    SCOPED_FREE char *text = file_read_all("/proc/stat", LARGEST_STAT, NULL);
    struct count count = {.precision = text ? METER_CLOSE : METER_UNKNOWN};
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && text_starts_with(line, "cpu");) {
        char *fields = line + strlen("cpu");
        bool is_sum = *fields == ' ';
        if (is_sum ? !cpus->count : id_list_has(cpus, (int)strtol(fields, &fields, 10)))
            count.total += busy_ticks(fields) * tick_length();
    }
    return count;
}

static struct count count_cgroup(struct cpu_meter *meter, const char *folder)
{
    SCOPED_FREE char *path = string_format("%s/cpu.stat", folder);
    SCOPED_FREE char *text = file_read_all(path, LARGEST_STAT, NULL);
    struct stat status;
    if (!text || !text_starts_with(text, "usage_usec ") || stat(folder, &status) != 0)
        return (struct count){.total = meter->total, .precision = METER_UNKNOWN};
    struct count count = {.total = strtoull(text + strlen("usage_usec "), NULL, 10) * MICROSECOND,
                          .precision = METER_EXACT};
    /* It was made anew, and the last of the old one's time went with that. */
    if (status.st_ino != meter->cgroup_inode) {
        count.correction = (int64_t)meter->total;
        doubt(&count, METER_AT_LEAST);
    }
    meter->cgroup_inode = status.st_ino;
    return count;
}

static bool follows_children(const struct target *target)
{
    return target->pids.count && !target->no_children;
}

static void count_task(const struct cpu_meter *meter, pid_t id, bool is_thread,
                       struct metered_task_map *tasks, struct count *count)
{
    const struct metered_task *before = metered_task_map_get(&meter->tasks, (uint64_t)id);
    struct task_status status;
    if (metered_task_map_get(tasks, (uint64_t)id))
        return;
    if (!(is_thread ? procfs_read_status : procfs_read_process_status)(id, &status)) {
        doubt(count, errno == ESRCH ? METER_EXACT : METER_UNKNOWN);
        return;
    }
    bool inherits = !is_thread && follows_children(meter->target);
    uint64_t reaped = inherits ? status.reaped_time : 0;
    struct metered_task task = {status.start_time,
                                (status.user_time + status.system_time + reaped) * tick_length(), reaped,
                                status.parent};
    *metered_task_map_put(tasks, (uint64_t)id) = task;
    count->total += task.total;
    bool is_new = !before || before->start_time != task.start_time;
    if (is_new && task.start_time + 1 < meter->read_at) {
        count->correction -= (int64_t)task.total;
        doubt(count, METER_AT_LEAST);
    }
    if (inherits && status.ignores_children)
        doubt(count, METER_AT_LEAST);
    if (reaped != (is_new ? 0 : before->reaped))
        doubt(count, METER_CLOSE);
}

static bool survives(const struct metered_task_map *tasks, uint64_t id, const struct metered_task *before)
{
    const struct metered_task *now = metered_task_map_get(tasks, id);
    return now && now->start_time == before->start_time;
}

/* The time of a process that is reaped moves to its parent. */
static bool has_heir(const struct cpu_meter *meter, const struct metered_task_map *tasks,
                     const struct metered_task *task)
{
    for (int depth = 0; follows_children(meter->target) && depth < MAX_GENERATIONS; depth++) {
        uint64_t parent = (uint64_t)task->parent;
        if (!(task = metered_task_map_get(&meter->tasks, parent)))
            break;
        if (survives(tasks, parent, task))
            return true;
    }
    return false;
}

static struct count count_tasks(struct cpu_meter *meter, const struct process_table *table, bool search)
{
    const struct target *target = meter->target;
    SCOPED(id_list_deinit) struct id_list pids = {0};
    hash_map_for_each (entry, &table->processes)
        if (entry->value->selected && entry->value->pid > 0)
            id_list_add(&pids, entry->value->pid);
    if (search)
        attach_list_processes(target, &pids);

    /* Only a running process can be found by its name. */
    struct count count = {.precision = target->names.count ? METER_AT_LEAST : METER_EXACT};
    struct metered_task_map tasks = {0};
    uint64_t now = (uint64_t)clock_read(CLOCK_BOOTTIME) / tick_length();
    vector_for_each (pid, &pids)
        count_task(meter, *pid, false, &tasks, &count);
    vector_for_each (tid, &target->tids)
        if (!id_list_has(&pids, procfs_process_of(*tid)))
            count_task(meter, *tid, true, &tasks, &count);
    /* The table forgets a zombie, and may never have heard of one that a search found. */
    hash_map_for_each (entry, &meter->tasks)
        if (!id_list_has(&target->tids, (int)entry->key) && follows_children(target) &&
            metered_task_map_get(&tasks, (uint64_t)entry->value.parent))
            count_task(meter, (pid_t)entry->key, false, &tasks, &count);

    hash_map_for_each (entry, &meter->tasks) {
        if (survives(&tasks, entry->key, &entry->value))
            continue;
        bool is_inherited = has_heir(meter, &tasks, &entry->value);
        count.correction += is_inherited ? 0 : (int64_t)entry->value.total;
        doubt(&count, is_inherited ? METER_CLOSE : METER_AT_LEAST);
    }
    metered_task_map_deinit(&meter->tasks);
    meter->tasks = tasks;
    meter->read_at = now;
    return count;
}

struct meter_reading cpu_meter_read(struct cpu_meter *meter, const char *cgroup_folder,
                                    const struct process_table *table, bool search)
{
    const struct target *target = meter->target;
    bool by_task = target->pids.count || target->tids.count || target->names.count;
    struct count count = by_task         ? count_tasks(meter, table, search)
                         : cgroup_folder ? count_cgroup(meter, cgroup_folder)
                                         : count_cpus(&target->cpus);
    int64_t used = (int64_t)(count.total - meter->total) + count.correction;
    if (used < 0)
        doubt(&count, METER_AT_LEAST);
    if (target->cpus.count && (by_task || cgroup_folder))
        count.precision = count.precision > METER_AT_MOST ? METER_AT_MOST : METER_UNKNOWN;
    bool had_total = meter->has_total;
    meter->has_total = count.precision != METER_UNKNOWN || (cgroup_folder && !by_task && had_total);
    meter->total = count.total;
    return (struct meter_reading){used > 0 ? (uint64_t)used : 0, had_total ? count.precision : METER_UNKNOWN};
}

static uint64_t hash_tasks(const struct cpu_meter *meter, uint64_t hash, const struct id_list *ids)
{
    vector_for_each (id, ids) {
        const struct metered_task *task = metered_task_map_get(&meter->tasks, (uint64_t)*id);
        hash = hash_pair(hash_pair(hash, (uint64_t)*id), task ? task->start_time : 0);
    }
    return hash_pair(hash, ids->count);
}

struct meter_mark cpu_meter_mark(const struct cpu_meter *meter)
{
    const struct target *target = meter->target;
    bool is_narrowed = target->cpus.count && (meter->tasks.count || meter->cgroup_inode);
    if (!meter->has_total || !meter->boot || target->names.count || is_narrowed)
        return (struct meter_mark){0};
    uint64_t hash = hash_pair(hash_pair(meter->boot, meter->cgroup_inode), target->no_children);
    hash = hash_tasks(meter, hash_tasks(meter, hash, &target->pids), &target->tids);
    vector_for_each (cpu, &target->cpus)
        hash = hash_pair(hash, (uint64_t)*cpu);
    return (struct meter_mark){hash, meter->total};
}

void cpu_meter_init(struct cpu_meter *meter, const struct target *target)
{
    size_t length;
    SCOPED_FREE char *boot = file_read_all("/proc/sys/kernel/random/boot_id", 64, &length);
    *meter = (struct cpu_meter){.target = target, .boot = boot ? hash_bytes(boot, length) : 0};
}

void cpu_meter_deinit(struct cpu_meter *meter)
{
    metered_task_map_deinit(&meter->tasks);
}
