/* Runs on the perf events of a clock, or of another software event, and takes each sample in perf's place. */
#include "lib/source/bpf/programs/capture.h"
#include "lib/source/bpf/programs/clock_reading.h"

enum {
    NO_SAMPLE_BY_PERF = 0,
    WAKING_EIGHTHS = 3,
};

/* A ring's size is a power of two, so it takes two to use up a budget. */
struct ring {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 64 << 10);
} ring SEC(".maps"), spill_ring SEC(".maps");

/* Empty, until stacks turn out to be deep. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __array(values, struct ring);
} large_ring SEC(".maps");

const volatile __u32 pid_namespace;

struct clock_control control;

static __always_inline bool has_room(void *candidate, __u64 size)
{
    return bpf_ringbuf_query(candidate, BPF_RB_AVAIL_DATA) + BPF_RINGBUF_HDR_SZ + size <
           bpf_ringbuf_query(candidate, BPF_RB_RING_SIZE);
}

static __always_inline void *choose_ring(__u64 size)
{
    void *large = bpf_map_lookup_elem(&large_ring, &(__u32){0});
    if (large && has_room(large, size))
        return large;
    return has_room(&ring, size) ? &ring : &spill_ring;
}

static __always_inline __u64 sender_of(void *context)
{
    struct perf_event *event = BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, event);
    struct perf_event *parent = BPF_CORE_READ(event, parent);
    event = parent ? parent : event;
    return BPF_CORE_READ(event, id);
}

SEC("perf_event")
int on_tick(struct bpf_perf_event_data *context)
{
    struct reading *reading = current_reading();
    if (!reading)
        return NO_SAMPLE_BY_PERF;
    struct task_struct *task = bpf_get_current_task_btf();
    if (reading->stage == STAGE_CAPTURE && control.has_readers) {
        begin_reading(reading, task, 0);
        call_next_reader(context, reading);
    }
    reading->stage = STAGE_CAPTURE;

    struct capture capture = {.task = task,
                              .stack_limit = control.stack_limit,
                              .reading = reading,
                              .has_kernel_chain = is_in_kernel(&context->regs)};
    capture_plan(&capture);
    if (capture.depth > capture.stack_limit)
        control.deepest = capture.depth;
    void *chosen = choose_ring(capture_size(&capture));
    struct capture_record *record = capture_fill(&capture, chosen);
    if (!record) {
        __sync_fetch_and_add(&control.lost, 1);
        return NO_SAMPLE_BY_PERF;
    }
    record->pid = task_process_id_in(task, pid_namespace);
    record->tid = task_id_in(task, pid_namespace);
    *(struct clock_detail *)record->detail =
        (struct clock_detail){context->sample_period, sender_of(context)};
    if (record->kernel_room)
        capture_kernel_chain(&capture, record, context);
    capture_submit(&capture, chosen, WAKING_EIGHTHS);
    return NO_SAMPLE_BY_PERF;
}
