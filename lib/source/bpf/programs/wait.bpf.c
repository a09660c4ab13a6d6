/*
 * Notes when each thread of the target leaves its CPU, and takes its stacks when it is back. They
 * have not changed meanwhile, and by then it is known whether the wait is worth a copy.
 */
#include "lib/source/bpf/programs/thread_table.h"

/* The kernel offers its helpers for stacks only under a licence that is compatible with the GPL. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* A sample costs one unit, and one more for each BYTES_PER_UNIT of stack. */
enum {
    BYTES_PER_UNIT = 32768,
    UNITS_PER_SECOND = 4000,
    UNITS_PER_REVIEW = 128,
    REVIEW_INTERVAL = 1000000000 / UNITS_PER_SECOND * UNITS_PER_REVIEW,
    LOWEST_THRESHOLD = 20000,
    HIGHEST_THRESHOLD = 1000000000,
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, WAIT_RING_BYTES);
} ring SEC(".maps");

const volatile bool copies_stacks;
const volatile __u64 shortest_wait;

__u64 flushed_at, lost_waits, lost_time;
__u64 threshold, reviewed_at, spent;

/* Moves the threshold so as to keep to the budget. CPUs may race here, and any outcome is unbiased. */
static __always_inline void spend(const struct capture_record *record)
{
    __u64 elapsed = record->time - reviewed_at;
    __u64 units = spent += 1 + record->stack_size / BYTES_PER_UNIT;
    if (units < UNITS_PER_REVIEW && elapsed < REVIEW_INTERVAL)
        return;
    __u64 percent = 100 * units * (1000000000 / UNITS_PER_SECOND) / (elapsed + 1);
    __u64 next = threshold < LOWEST_THRESHOLD ? LOWEST_THRESHOLD : threshold;
    next = next * (percent > 400 ? 400 : percent) / 100;
    threshold = next < LOWEST_THRESHOLD ? 0 : next > HIGHEST_THRESHOLD ? HIGHEST_THRESHOLD : next;
    reviewed_at = record->time;
    spent = 0;
}

static __always_inline struct wait_detail measure(struct task_struct *task, const struct thread *thread,
                                                  __u64 left_at, __u64 end)
{
    return (struct wait_detail){.length = end > left_at ? end - left_at : 0,
                                .queued = run_delay_of(task) - thread->run_delay,
                                .state = thread->state,
                                .cpu = thread->cpu,
                                .is_continued = thread->is_continued};
}

/* Returns NULL if the wait is not wanted, or there is no room for it. */
static __always_inline struct capture_record *capture_wait(struct capture *capture, void *context,
                                                           const struct wait_detail *wait)
{
    struct thread_ids ids;
    if (!wait->length || (wait->length < shortest_wait && !wait->is_continued) ||
        !identify_wanted(capture->task, &ids))
        return NULL;
    capture->stack_limit = copies_stacks ? RECORD_DEEPEST_STACK : 0;
    capture->has_kernel_chain = true;
    capture_plan(capture);
    struct capture_record *record = capture_fill(capture, &ring);
    if (!record) {
        __sync_fetch_and_add(&lost_waits, 1);
        __sync_fetch_and_add(&lost_time, wait->length > wait->threshold ? wait->length : wait->threshold);
        return NULL;
    }
    record->pid = ids.pid;
    record->tid = ids.tid;
    *(struct wait_detail *)record->detail = *wait;
    capture_kernel_chain(capture, record, context);
    return record;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_leave, bool preempted, struct task_struct *task, struct task_struct *next, unsigned int state)
{
    struct thread *thread = find_thread(task);
    if (!thread)
        return 0;
    if (state & TASK_DEAD) {
        forget_thread(task);
        return 0;
    }
    thread->run_delay = run_delay_of(task);
    thread->cpu = bpf_get_smp_processor_id();
    thread->state = preempted ? WAIT_RUNNABLE : wait_state_of(state);
    thread->is_continued = false;
    thread->left_at = ended_at ? 0 : bpf_ktime_get_ns();
    return 0;
}

static __always_inline int resume(void *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = find_thread(task);
    __u64 left_at = thread ? __sync_lock_test_and_set(&thread->left_at, 0) : 0;
    if (!left_at)
        return 0;
    struct wait_detail wait = measure(task, thread, left_at, ended_at ? ended_at : bpf_ktime_get_ns());
    wait.threshold = threshold;
    wait.resumed = true;
    if (wait.length < (bpf_get_prandom_u32() * wait.threshold) >> 32)
        return 0;
    struct capture capture = {.task = task};
    struct capture_record *record = capture_wait(&capture, context, &wait);
    if (record) {
        spend(record);
        capture_submit(&capture, &ring, 1);
    }
    return 0;
}

SEC("tp_btf/sched_exit_tp")
int BPF_PROG(on_resume, bool switched)
{
    return switched ? resume(ctx) : 0;
}

/* For kernels that lack the tracepoint above. */
SEC("kprobe")
int on_finish_switch(void *context)
{
    return resume(context);
}

/*
 * Reports the waits that have not ended, as far as flushed_at. Unless that is the end, they go on from there.
 * It writes a byte for each, so that the reader can set the pace.
 */
SEC("iter.s/task")
int flush_threads(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct thread *thread = task ? find_thread(task) : NULL;
    if (!thread)
        return 0;
    __u64 left_at = thread->left_at;
    if (!left_at || BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu))
        return 0;
    struct wait_detail wait = measure(task, thread, left_at, flushed_at);
    if (!task->__state && left_at == started_at)
        wait.state = WAIT_RUNNABLE;
    struct capture capture = {.task = task, .sleeper = task};
    if (!capture_wait(&capture, context, &wait))
        return 0;
    /* If it ran meanwhile, the copy is torn, and the thread has reported the wait itself. */
    if (__sync_val_compare_and_swap(&thread->left_at, left_at, ended_at ? 0 : flushed_at) == left_at) {
        thread->is_continued = true;
        capture_submit(&capture, &ring, 1);
    } else {
        capture_discard(&capture);
    }
    char mark = 0;
    bpf_seq_write(context->meta->seq, &mark, sizeof(mark));
    return 0;
}
