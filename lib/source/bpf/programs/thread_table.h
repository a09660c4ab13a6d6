/*
 * For BPF programs: the target's threads, each with the wait that it is in. The table is filled once,
 * and then follows forks. A program that includes this forgets each thread as it dies.
 */
#pragma once

#include "lib/source/bpf/programs/capture.h"
#include "lib/source/bpf/programs/scheduler.h"
#include "lib/source/bpf/programs/target_types.h"

struct thread {
    __u64 left_at; /* Or 0. Whoever swaps it for 0 reports the wait. */
    __u64 run_delay, throttled_time;
    __u32 cpu;
    __u8 state, chosen;
    __u8 is_continued; /* The first part of its wait has been reported. */
    __u8 is_scouted, scoutings;
};

/* By the address of the task, which stays the same when exec changes a thread's id. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 65536);
    __type(key, __u64);
    __type(value, struct thread);
} threads SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, int);
    __type(value, __u8);
} chosen_ids SEC(".maps");

const volatile struct target_rules target;

__u64 started_at, ended_at, wanted_cgroup, lost_threads;

static __always_inline struct thread *find_thread(struct task_struct *task)
{
    __u64 key = (__u64)task;
    return bpf_map_lookup_elem(&threads, &key);
}

static __always_inline void forget_thread(struct task_struct *task)
{
    __u64 key = (__u64)task;
    bpf_map_delete_elem(&threads, &key);
}

static __always_inline void add_thread(struct task_struct *task, __u64 time, enum wait_state state,
                                       __u8 chosen)
{
    __u64 key = (__u64)task;
    struct thread thread = {0};
    thread.left_at = time;
    thread.run_delay = run_delay_of(task);
    thread.throttled_time = throttled_time_of(task);
    thread.cpu = task->thread_info.cpu;
    thread.state = state;
    thread.chosen = chosen;
    if (bpf_map_update_elem(&threads, &key, &thread, BPF_NOEXIST) && !find_thread(task))
        __sync_fetch_and_add(&lost_threads, 1);
}

struct thread_ids {
    int pid, tid;
};

/* Applies the rest of the target to a thread that is in the table. */
static __always_inline bool identify_wanted(struct task_struct *task, struct thread_ids *ids)
{
    if (!task_is_within(task, wanted_cgroup))
        return false;
    ids->pid = task_process_id_in(task, target.pid_namespace);
    ids->tid = task_id_in(task, target.pid_namespace);
    return ids->pid && ids->tid && ids->pid != target.own_pid;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
    /* A task that died as it was being listed may have left its address behind. */
    forget_thread(child);
    struct thread *creator = find_thread(parent);
    if (target.everything || (creator && creator->chosen & CHOSEN_PROCESS &&
                              (target.follow_children || child->tgid == parent->tgid)))
        add_thread(child, started_at ? bpf_ktime_get_ns() : 0, WAIT_RUNNABLE, CHOSEN_PROCESS);
    return 0;
}

static __always_inline __u8 chosen_as(int id, __u8 role)
{
    __u8 *roles = bpf_map_lookup_elem(&chosen_ids, &id);
    return roles ? *roles & role : 0;
}

/* Starts a wait for every thread. One that is running replaces it when it next leaves its CPU. */
SEC("iter/task")
int list_threads(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task)
        return 0;
    __u8 chosen = target.everything
                      ? CHOSEN_PROCESS
                      : chosen_as(task_process_id_in(task, target.pid_namespace), CHOSEN_PROCESS) |
                            chosen_as(task_id_in(task, target.pid_namespace), CHOSEN_THREAD);
    /* It may have been born since the target's descendants were listed. */
    struct thread *parent = target.follow_children ? find_thread(BPF_CORE_READ(task, real_parent)) : NULL;
    if (parent)
        chosen |= parent->chosen & CHOSEN_PROCESS;
    if (!chosen || task->exit_state)
        return 0;
    /* If it is runnable, the wait turns out to be all queueing. */
    unsigned int state = task->__state;
    add_thread(task, started_at, state ? wait_state_of(state) : WAIT_SLEEPING, chosen);
    return 0;
}
