/* Takes the stack at each hit of a system call's tracepoint. */
#include "lib/source/bpf/programs/every_reader.h"
#include "lib/source/bpf/programs/thread_table.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 128 << 20);
} ring SEC(".maps");

const volatile bool copies_stacks;

__u64 lost_hits;

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
    forget_thread(task);
    return 0;
}

/* Its own function, as the readers need the stack that it would take. */
static __noinline void record_hit(struct task_struct *task, const struct thread_ids *ids,
                                  const struct reading *reading)
{
    struct capture capture = {
        .task = task, .stack_limit = copies_stacks ? RECORD_DEEPEST_STACK : 0, .reading = reading};
    capture_plan(&capture);
    struct capture_record *record = capture_fill(&capture, &ring);
    if (!record) {
        __sync_fetch_and_add(&lost_hits, 1);
        return;
    }
    record->pid = ids->pid;
    record->tid = ids->tid;
    capture_submit(&capture, &ring, 1);
}

/* Returning 0 would hide the hit from everyone else's perf events. */
SEC("tracepoint")
int on_hit(void *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread_ids ids;
    if (!started_at || ended_at || !find_thread(task) || !identify_wanted(task, &ids))
        return 1;
    struct reading *reading = read_runtimes(task, NULL, 0);
    record_hit(task, &ids, reading);
    end_reading(reading);
    return 1;
}
