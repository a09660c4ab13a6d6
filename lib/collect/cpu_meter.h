/*
 * The scheduler's own count of a target's CPU time: from /proc/stat, a cgroup's cpu.stat, or each process.
 * It owes nothing to perf events, so it still moves when they have failed.
 */
#pragma once

#include "lib/base/hash_map.h"
#include "lib/collect/target.h"
#include "lib/process/process_table.h"

enum meter_precision {
    METER_UNKNOWN,
    METER_AT_LEAST, /* Some processes came and went unseen. */
    METER_AT_MOST,  /* It includes CPUs that are not sampled. */
    METER_CLOSE, /* Right, but not fit to contradict the events: it counts by ticks, or raced with an exit. */
    METER_EXACT,
};

struct meter_reading {
    uint64_t used; /* Nanoseconds since the last reading. */
    enum meter_precision precision;
};

/* A reading for another run to compare its own with. */
struct meter_mark {
    uint64_t identity; /* Of the boot and of what is metered, or 0 if no comparison would be right. */
    uint64_t total;
};

struct metered_task {
    uint64_t start_time, total;
    uint64_t reaped;
    pid_t parent;
};

DEFINE_HASH_MAP(metered_task_map, struct metered_task)

struct cpu_meter {
    const struct target *target;
    uint64_t total; /* At the last reading. Only differences mean anything. */
    bool has_total;
    ino_t cgroup_inode;
    uint64_t boot; /* A hash of its id. */
    struct metered_task_map tasks;
    uint64_t read_at; /* In clock ticks since boot. */
};

/* @target must outlive the meter. */
void cpu_meter_init(struct cpu_meter *meter, const struct target *target);
void cpu_meter_deinit(struct cpu_meter *meter);

/*
 * @cgroup_folder is that of the cgroup that the target names, or NULL. Set @search if @table may have missed
 * some forks. The first reading is unknown.
 */
struct meter_reading cpu_meter_read(struct cpu_meter *meter, const char *cgroup_folder,
                                    const struct process_table *table, bool search);

/* As of the last reading. */
struct meter_mark cpu_meter_mark(const struct cpu_meter *meter);
