/* For BPF programs: why the scheduler is not running a task. */
#pragma once

#include "lib/source/bpf/programs/kernel.h"
#include "lib/source/bpf/programs/wait_types.h"

enum {
    TASK_UNINTERRUPTIBLE = 0x2,
    TASK_STOPPED_OR_FROZEN = 0x4 | 0x8 | 0x8000,
    TASK_DEAD = 0x80,
    TASK_NOLOAD = 0x400,
    MAX_QUOTA_DEPTH = 8,
};

static __always_inline enum wait_state wait_state_of(unsigned int state)
{
    if (!state)
        return WAIT_RUNNABLE;
    if (state & TASK_STOPPED_OR_FROZEN)
        return WAIT_STOPPED;
    return (state & TASK_UNINTERRUPTIBLE) && !(state & TASK_NOLOAD) ? WAIT_DISK : WAIT_SLEEPING;
}

static __always_inline __u64 run_delay_of(struct task_struct *task)
{
    return bpf_core_field_exists(task->sched_info) ? task->sched_info.run_delay : 0;
}

/* Whether a quota holds back its cgroup, or one above. From Linux 6.18 it holds back single tasks. */
static __always_inline bool is_throttled(struct task_struct *task)
{
    if (bpf_core_field_exists(task->throttled) && task->throttled)
        return true;
    return bpf_core_field_exists(((struct cfs_rq *)0)->throttle_count) && task->se.cfs_rq->throttle_count > 0;
}

/* How long quotas have held back its cgroups, summed over CPUs. It grows as each throttling ends. */
static __always_inline __u64 throttled_time_of(struct task_struct *task)
{
    if (!bpf_core_field_exists(((struct cfs_bandwidth *)0)->throttled_time))
        return 0;
    __u64 time = 0;
    struct task_group *group = task->sched_task_group;
    for (int depth = 0; group && depth < MAX_QUOTA_DEPTH; depth++, group = group->parent)
        time += group->cfs_bandwidth.throttled_time;
    return time;
}
