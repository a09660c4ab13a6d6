/*
 * Notes when each thread of the target leaves its CPU, and takes its stacks when it is back. They
 * have not changed meanwhile, and by then it is known whether the wait is worth a copy.
 */
#include "lib/source/bpf/programs/every_reader.h"
#include "lib/source/bpf/programs/thread_table.h"

/* The kernel offers its helpers for stacks only under a licence that is compatible with the GPL. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* A sample costs one unit, and one more for each BYTES_PER_UNIT of stack. */
enum {
    BYTES_PER_UNIT = 32768,
    UNITS_PER_SECOND = 4000,
    UNITS_PER_REVIEW = 128,
    REVIEW_INTERVAL = 1000000000 / UNITS_PER_SECOND * UNITS_PER_REVIEW,
    MAX_SCOUTINGS = 3,
    LOWEST_THRESHOLD = 20000,
    HIGHEST_THRESHOLD = 1000000000,
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, WAIT_RING_BYTES);
} ring SEC(".maps");

const volatile bool copies_stacks;
const volatile __u64 shortest_wait;

__u64 is_scouting, flushed_at, lost_waits, lost_time;
__u64 threshold, reviewed_at, spent;

/*
 * A wait d below the threshold T is kept with the chance d/T, and weighs T. This moves the threshold so as
 * to keep to the budget. CPUs may race here, and any outcome is unbiased.
 */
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
                                .throttled = throttled_time_of(task) - thread->throttled_time,
                                .state = thread->state,
                                .cpu = thread->cpu,
                                .is_continued = thread->is_continued};
}

struct report {
    struct task_struct *task;
    struct thread_ids ids;
    struct wait_detail wait;
    struct reading *reading;
};

static __noinline bool is_wanted(struct report *report)
{
    const struct wait_detail *wait = &report->wait;
    return wait->length && (wait->length >= shortest_wait || wait->is_continued) &&
           identify_wanted(report->task, &report->ids);
}

/* Returns NULL if there is no room for it. */
static __always_inline struct capture_record *capture_wait(struct capture *capture, void *context,
                                                           const struct report *report)
{
    const struct wait_detail *wait = &report->wait;
    capture->task = report->task;
    capture->stack_limit = copies_stacks ? RECORD_DEEPEST_STACK : 0;
    capture->reading = report->reading;
    capture->has_kernel_chain = true;
    capture_plan(capture);
    struct capture_record *record = capture_fill(capture, &ring);
    if (!record && !wait->is_scout) {
        __sync_fetch_and_add(&lost_waits, 1);
        __sync_fetch_and_add(&lost_time, wait->length > wait->threshold ? wait->length : wait->threshold);
    }
    if (!record)
        return NULL;
    record->pid = report->ids.pid;
    record->tid = report->ids.tid;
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
    thread->throttled_time = throttled_time_of(task);
    thread->cpu = bpf_get_smp_processor_id();
    thread->state = preempted ? WAIT_RUNNABLE : wait_state_of(state);
    thread->is_continued = thread->is_scouted = false;
    thread->left_at = ended_at ? 0 : bpf_ktime_get_ns();
    return 0;
}

/* Like is_wanted() and report_unended(), it is not inlined, as the readers need the stack that it takes. */
static __noinline void report_ended(void *context, const struct report *report)
{
    struct capture capture = {0};
    struct capture_record *record = capture_wait(&capture, context, report);
    if (record) {
        spend(record);
        capture_submit(&capture, &ring, 1);
    }
}

static __always_inline int resume(void *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = find_thread(task);
    __u64 left_at = thread ? __sync_lock_test_and_set(&thread->left_at, 0) : 0;
    if (!left_at)
        return 0;
    struct report report = {task,
                            .wait = measure(task, thread, left_at, ended_at ? ended_at : bpf_ktime_get_ns())};
    report.wait.threshold = threshold;
    report.wait.resumed = true;
    if (report.wait.length < (bpf_get_prandom_u32() * report.wait.threshold) >> 32 || !is_wanted(&report))
        return 0;
    report.reading = read_runtimes(task, NULL, 0);
    report_ended(context, &report);
    end_reading(report.reading);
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

static __noinline void report_unended(struct bpf_iter__task *context, const struct report *report,
                                      struct thread *thread, __u64 left_at)
{
    struct capture capture = {.sleeper = report->task};
    if (!capture_wait(&capture, context, report))
        return;
    __u64 next = report->wait.is_scout ? left_at : ended_at ? 0 : flushed_at;
    /* If it ran meanwhile, the copy is torn, and the thread has reported the wait itself. */
    if (__sync_val_compare_and_swap(&thread->left_at, left_at, next) == left_at) {
        thread->is_continued |= !report->wait.is_scout;
        capture_submit(&capture, &ring, 1);
    } else {
        capture_discard(&capture);
    }
    char mark = 0;
    bpf_seq_write(context->meta->seq, &mark, sizeof(mark));
}

/* A runtime has to see a sample before its reader can, and a long wait may be its process's only one. */
static __always_inline bool take_turn_to_scout(struct thread *thread)
{
    if (thread->is_scouted || thread->scoutings >= MAX_SCOUTINGS)
        return false;
    thread->is_scouted = true;
    thread->scoutings++;
    return true;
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
    struct report report = {task, .wait = measure(task, thread, left_at, flushed_at)};
    report.wait.is_scout = is_scouting;
    if (is_throttled(task))
        report.wait.throttled = report.wait.length;
    if (!task->__state && left_at == started_at)
        report.wait.state = WAIT_RUNNABLE;
    if (!is_wanted(&report) || (report.wait.is_scout && !take_turn_to_scout(thread)))
        return 0;
    report.reading = read_runtimes(task, task, 0);
    if (!report.wait.is_scout || !report.reading)
        report_unended(context, &report, thread, left_at);
    end_reading(report.reading);
    return 0;
}
