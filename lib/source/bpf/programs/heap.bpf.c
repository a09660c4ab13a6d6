/*
 * Keeps the table of live blocks. Whether to sample a block is decided when the allocator is
 * entered. Its stack is taken on the return, when no probe has a trampoline on that stack.
 *
 * A return probe swaps the return address for a trampoline, which no exception can pass. So operator
 * new gets plain probes on its return instructions instead.
 *
 * Changes to mappings all go through the ring, since a range can be split.
 */
#include "lib/source/bpf/programs/capture.h"
#include "lib/source/bpf/programs/every_reader.h"
#include "lib/source/bpf/programs/heap_mappings.h"

/* The kernel offers its helpers for stacks only under a licence that is compatible with the GPL. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

/*
 * Without a fixed interval, one allowance of blocks is taken whatever their size, and another at
 * FINE_INTERVAL. The usual interval alone would say little about a heap of a few megabytes.
 */
enum {
    ALLOWANCE_BURST = 2000,
    ALLOWANCE_PER_SECOND = 200,
    ALLOWANCE_GAP = 1000000000 / ALLOWANCE_PER_SECOND,
    FINE_INTERVAL = 8192,
};

enum {
    TEXT_PIECE = 64,
    MAX_TEXT_PIECES = 1 << 20,
    WANT_RETURN = 0,
    SKIP_RETURN = 1,
};

/* A thread's outermost call into the allocator. */
struct call {
    __u64 stack_pointer, size;
    __u64 interval;            /* Or 0 if it is not sampled. */
    __u64 result_at;           /* Or 0 if the block is returned. */
    __u64 old_block, old_time; /* The time is 0 unless it resizes a block of the table. */
    __u64 return_to;           /* Only of a new. That may have thrown, so it gives way to any later call. */
    bool is_text;
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 16384);
    __type(key, __u64);
    __type(value, struct call);
} calls SEC(".maps");

/* Gives the time of each block's record. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, struct heap_key);
    __type(value, __u64);
} blocks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

/* Stays empty. */
struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} no_programs SEC(".maps");

const volatile bool adapts, copies_stacks;
const volatile __u32 pid_namespace;
const volatile __u64 interval;

bool running;
__u64 exact_at, fine_at; /* When each allowance will be whole again. */
__u64 call_count, thinned, lost_to_ring, lost_to_table, lost_releases, lost_processes, bulk_frees;

static __always_inline struct heap_key key_of(__u64 address)
{
    return (struct heap_key){bpf_get_current_pid_tgid() >> 32, address};
}

/* Returns the time of the block's record, or 0. Most are not there, and looking takes no lock. */
static __always_inline __u64 forget_block(__u64 address)
{
    struct heap_key key = key_of(address);
    __u64 *found = bpf_map_lookup_elem(&blocks, &key);
    __u64 time = found ? *found : 0;
    if (time)
        bpf_map_delete_elem(&blocks, &key);
    return time;
}

static __always_inline bool keep_block(__u64 address, __u64 time)
{
    struct heap_key key = key_of(address);
    bool kept = !bpf_map_update_elem(&blocks, &key, &time, BPF_ANY);
    if (!kept)
        __sync_fetch_and_add(&lost_to_table, 1);
    return kept;
}

static __always_inline bool has_allowance(__u64 whole_at, __u64 now)
{
    return whole_at <= now + (__u64)ALLOWANCE_BURST * ALLOWANCE_GAP;
}

static __always_inline void spend_allowance(__u64 *whole_at, __u64 now)
{
    *whole_at = (*whole_at > now ? *whole_at : now) + ALLOWANCE_GAP;
}

/* A block of d bytes, below the interval I, is kept with the chance d/I, and weighs I. */
static __always_inline bool is_drawn(__u64 size, __u64 mean_gap)
{
    return (bpf_get_prandom_u32() * mean_gap) >> 32 < size;
}

/* CPUs may race here. Each block carries the chance that it had, so any outcome is unbiased. */
static __always_inline __u64 choose_interval(__u64 size)
{
    if (interval == 1 || size >= interval)
        return 1;
    __u64 now = adapts ? bpf_ktime_get_ns() : 0;
    if (adapts && has_allowance(exact_at, now)) {
        spend_allowance(&exact_at, now);
        return 1;
    }
    if (!thinned)
        thinned = 1;
    if (!adapts || !has_allowance(fine_at, now))
        return is_drawn(size, interval) ? interval : 0;
    if (!is_drawn(size, FINE_INTERVAL))
        return 0;
    spend_allowance(&fine_at, now);
    return FINE_INTERVAL;
}

/* What is to be recorded, unless it is HEAP_UNCHANGED. */
struct finding {
    struct heap_detail detail;
    __u64 return_to; /* If the thread is at a return instruction. */
};

static __always_inline bool needs_stack(const struct finding *finding)
{
    return finding->detail.change <= HEAP_OPENED;
}

/* Its own function, as the readers need the stack that it would take. */
static __noinline void capture_finding(const struct finding *finding, const struct reading *reading)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct capture capture = {.task = task,
                              .stack_limit = copies_stacks && needs_stack(finding) ? RECORD_DEEPEST_STACK : 0,
                              .return_to = finding->return_to,
                              .reading = reading};
    capture_plan(&capture);
    /* The instruction after the call may belong to the next line. */
    capture.user.pc--;
    struct capture_record *record = capture_fill(&capture, &ring);
    __u8 change = finding->detail.change;
    if (!record) {
        if (change == HEAP_ALLOCATED || change == HEAP_MAPPED)
            __sync_fetch_and_add(&lost_to_ring, 1);
        else if (change != HEAP_EXITED)
            __sync_fetch_and_add(&lost_releases, 1);
        return;
    }
    if (change == HEAP_ALLOCATED && !keep_block(finding->detail.address, record->time)) {
        capture_discard(&capture);
        return;
    }
    record->pid = task_process_id_in(task, pid_namespace);
    record->tid = task_id_in(task, pid_namespace);
    struct heap_detail *detail = (struct heap_detail *)record->detail;
    *detail = finding->detail;
    detail->process = key_of(0).process;
    capture_submit(&capture, &ring, 1);
}

/* Each program calls it once, since the verifier checks all the readers for each call. */
static __always_inline void record_finding(const struct finding *finding)
{
    if (!running || finding->detail.change == HEAP_UNCHANGED)
        return;
    struct reading *reading =
        needs_stack(finding) ? read_runtimes(bpf_get_current_task_btf(), NULL, finding->return_to) : NULL;
    capture_finding(finding, reading);
    end_reading(reading);
}

/* A longjmp may have left the call. Until then a return probe's trampoline, which starts a page, is there. */
static __always_inline bool is_under_way(const struct call *call, __u64 stack_pointer)
{
    __u64 address = stack_pointer <= call->stack_pointer ? return_address_at(call->stack_pointer) : 0;
    return address && (call->return_to ? address == call->return_to : address % PAGE_BYTES == 0);
}

struct text_search {
    __u64 start, size;
};

static long measure_piece(__u32 piece, struct text_search *text)
{
    char bytes[TEXT_PIECE + 1];
    __u64 done = (__u64)piece * TEXT_PIECE;
    long size = bpf_probe_read_user_str(bytes, sizeof(bytes), (void *)(text->start + done));
    text->size = done + (size > 0 ? size : 1);
    return size == sizeof(bytes) ? GO_ON : STOP;
}

/* @address is what the call gave, or 0 if it failed. */
static __always_inline void finish_call(const struct call *call, __u64 address, struct finding *finding)
{
    struct heap_detail block = {
        .change = HEAP_ALLOCATED, .address = address, .size = call->size, .interval = call->interval};
    if (address && call->is_text) {
        struct text_search text = {address, address};
        bpf_loop(MAX_TEXT_PIECES, measure_piece, &text, 0);
        block.size = text.size;
        block.interval = choose_interval(text.size);
    }
    if (address && block.interval)
        finding->detail = block;
    else if (!address && call->old_time && call->size && running)
        keep_block(call->old_block, call->old_time);
}

static __noinline void reach_return(struct pt_regs *registers, struct finding *finding)
{
    __u64 thread = bpf_get_current_pid_tgid();
    finding->return_to = return_address_at(registers->sp);
    const struct call *outer = bpf_map_lookup_elem(&calls, &thread);
    if (outer && outer->return_to && returns_as_noted(finding->return_to, outer->return_to) &&
        registers->sp == outer->stack_pointer) {
        finding->return_to = outer->return_to;
        finish_call(outer, registers->ax, finding);
        bpf_map_delete_elem(&calls, &thread);
    } else {
        leave_mapping(registers, &finding->return_to, &finding->detail);
    }
}

static __always_inline __u64 argument_at(const struct arguments *arguments, __u8 position)
{
    __u64 first = arguments->first, second = arguments->second, third = arguments->third,
          fourth = arguments->fourth;
    /* The verifier allows no choice between addresses here. */
    barrier_var(first);
    barrier_var(second);
    barrier_var(third);
    barrier_var(fourth);
    return position == 1 ? first : position == 2 ? second : position == 3 ? third : fourth;
}

static __always_inline int enter_allocator(union heap_signature signature, const struct arguments *arguments,
                                           __u64 stack_pointer)
{
    __u64 thread = bpf_get_current_pid_tgid();
    const struct call *outer = bpf_map_lookup_elem(&calls, &thread);
    if (outer && !outer->return_to && is_under_way(outer, stack_pointer))
        return SKIP_RETURN;
    if (outer)
        bpf_map_delete_elem(&calls, &thread);

    struct call call = {.stack_pointer = stack_pointer, .is_text = signature.role == HEAP_COPY_TEXT};
    if (!call.is_text) {
        call.size = argument_at(arguments, signature.size);
        if (signature.count)
            call.size *= argument_at(arguments, signature.count);
        call.interval = choose_interval(call.size);
    }
    /* Other calls are noted even so, or those that they make would give the block a second chance. */
    if (!call.interval && signature.role == HEAP_ALLOCATE_ALONE)
        return SKIP_RETURN;
    if (signature.old_block) {
        /* Another thread may be given the old address before this call returns. */
        call.old_block = argument_at(arguments, signature.old_block);
        call.old_time = forget_block(call.old_block);
    }
    if (signature.role == HEAP_ALLOCATE_INTO)
        call.result_at = arguments->first;
    if (signature.role == HEAP_NEW)
        call.return_to = return_address_at(stack_pointer);
    if (bpf_map_update_elem(&calls, &thread, &call, BPF_ANY))
        __sync_fetch_and_add(&lost_to_table, 1);
    return signature.role == HEAP_NEW ? SKIP_RETURN : WANT_RETURN;
}

static __always_inline bool is_in_allocator(__u64 stack_pointer)
{
    __u64 thread = bpf_get_current_pid_tgid();
    const struct call *outer = bpf_map_lookup_elem(&calls, &thread);
    return outer && is_under_way(outer, stack_pointer);
}

static __always_inline void end_process(struct finding *finding)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __s64 pages = TASK_MEMORY_PAGES(task, MM_ANONPAGES) + TASK_MEMORY_PAGES(task, MM_SHMEMPAGES);
    finding->detail = (struct heap_detail){.change = HEAP_EXITED, .size = pages > 0 ? pages * PAGE_BYTES : 0};
}

static __noinline int enter(struct pt_regs *registers, struct finding *finding)
{
    union heap_signature signature = {.cookie = bpf_get_attach_cookie(registers)};
    struct arguments arguments = {registers->di, registers->si, registers->dx, registers->cx};
    enum heap_role role = signature.role;
    if (!running || role == HEAP_END_THREAD)
        return SKIP_RETURN;
    if (role == HEAP_RETURN) {
        reach_return(registers, finding);
    } else if (role == HEAP_END_PROCESS) {
        end_process(finding);
    } else if (role == HEAP_FREE_MANY) {
        __sync_fetch_and_add(&bulk_frees, 1);
    } else {
        __sync_fetch_and_add(&call_count, 1);
        if (role >= HEAP_NEW)
            return enter_allocator(signature, &arguments, registers->sp);
        if (role == HEAP_FREE)
            forget_block(arguments.first);
        else if (!enter_mapping(role, &arguments, registers->sp, is_in_allocator(registers->sp)))
            __sync_fetch_and_add(&lost_releases, 1);
    }
    return SKIP_RETURN;
}

static __noinline void leave(struct pt_regs *registers, struct finding *finding)
{
    __u64 thread = bpf_get_current_pid_tgid(), address = registers->ax;
    const struct call *outer = bpf_map_lookup_elem(&calls, &thread);
    if (!outer || outer->return_to || registers->sp <= outer->stack_pointer)
        return;
    if (outer->result_at &&
        ((int)address || bpf_probe_read_user(&address, sizeof(address), (void *)outer->result_at)))
        address = 0;
    if (registers->sp == outer->stack_pointer + sizeof(__u64))
        finish_call(outer, address, finding);
    bpf_map_delete_elem(&calls, &thread);
}

/* Outside a session, probes go with the main thread. Whatever the others free would pass for a leak. */
static __always_inline void end_thread(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (!running || task->pid != task->tgid || BPF_CORE_READ(task, signal, nr_threads) == 1)
        return;
    keep_block(HEAP_LOST_TRACK, 1);
    __sync_fetch_and_add(&lost_processes, 1);
}

/*
 * Since Linux 6.13 a probe's program gets one stack for each CPU, although uprobes can be preempted.
 * Two threads then share it, which corrupts counts and can crash the kernel. A program that holds a
 * tail call keeps the thread's own stack. This one goes nowhere, and returns.
 */
static __always_inline void keep_own_stack(struct pt_regs *registers)
{
    bpf_tail_call(registers, &no_programs, 0);
}

SEC("uprobe")
int on_entry(struct pt_regs *registers)
{
    keep_own_stack(registers);
    if (bpf_get_attach_cookie(registers) == HEAP_END_THREAD)
        end_thread();
    struct finding finding = {0};
    enter(registers, &finding);
    record_finding(&finding);
    return 0;
}

SEC("uretprobe")
int on_return(struct pt_regs *registers)
{
    keep_own_stack(registers);
    struct finding finding = {0};
    leave(registers, &finding);
    record_finding(&finding);
    return 0;
}

/* Where the kernel has uprobe sessions, this replaces both, and saves the trap on most returns. */
SEC("uprobe")
int on_session(struct pt_regs *registers)
{
    keep_own_stack(registers);
    struct finding finding = {0};
    int verdict = 0;
    if (registers->ip == bpf_get_func_ip(registers))
        verdict = enter(registers, &finding);
    else
        leave(registers, &finding);
    record_finding(&finding);
    return verdict;
}
