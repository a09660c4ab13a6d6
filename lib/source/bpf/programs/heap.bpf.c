/*
 * Keeps the table of live blocks. Whether to sample a block is decided when the allocator is
 * entered. Its stack is taken on the return, when no probe has a trampoline on that stack.
 *
 * A return probe swaps the return address for a trampoline, which no exception can pass. So operator
 * new gets plain probes on its return instructions instead.
 */
#include "lib/source/bpf/programs/capture.h"
#include "lib/source/bpf/programs/every_reader.h"
#include "lib/source/bpf/programs/heap_types.h"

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
    PAGE_BYTES = 4096,
    WANT_RETURN = 0,
    SKIP_RETURN = 1,
};

/* A thread's outermost call into the allocator. */
struct call {
    __u64 stack_pointer, size;
    __u64 interval;            /* Or 0 if it is not sampled. */
    __u64 result_at;           /* Or 0 if the block is returned. */
    __u64 old_block, old_time; /* The time is 0 unless it resizes a block of the table. */
    bool is_new;               /* It may have thrown, so it gives way to any later call. */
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
__u64 call_count, thinned, lost_to_ring, lost_to_table, lost_processes;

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

/* Its own function, as the readers need the stack that it would take. */
static __noinline void capture_block(const struct call *call, __u64 address, __u64 return_to,
                                     const struct reading *reading)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct capture capture = {.task = task,
                              .stack_limit = copies_stacks ? RECORD_DEEPEST_STACK : 0,
                              .return_to = return_to,
                              .reading = reading};
    capture_plan(&capture);
    /* The instruction after the call may belong to the next line. */
    capture.user.pc--;
    struct capture_record *record = capture_fill(&capture, &ring);
    if (!record) {
        __sync_fetch_and_add(&lost_to_ring, 1);
        return;
    }
    if (!keep_block(address, record->time)) {
        capture_discard(&capture);
        return;
    }
    record->pid = task_process_id_in(task, pid_namespace);
    record->tid = task_id_in(task, pid_namespace);
    *(struct heap_detail *)record->detail = (struct heap_detail){key_of(address), call->size, call->interval};
    capture_submit(&capture, &ring, 1);
}

/* Returns 0 if it cannot be read. */
static __always_inline __u64 return_address_of(const struct call *call)
{
    __u64 address = 0;
    bpf_probe_read_user(&address, sizeof(address), (void *)call->stack_pointer);
    return address;
}

/* A longjmp may have left the call. Until then its return address is the trampoline, which starts a page. */
static __always_inline bool awaits_return(const struct call *call)
{
    __u64 address = call->is_new ? 0 : return_address_of(call);
    return address && address % PAGE_BYTES == 0;
}

/* A block that is to be recorded, if it has an address. */
struct block {
    struct call call;
    __u64 address, return_to;
};

/* Each program calls it once, since the verifier checks all the readers for each call. */
static __always_inline void record_block(const struct block *block)
{
    if (!block->address)
        return;
    struct reading *reading = read_runtimes(bpf_get_current_task_btf(), NULL, block->return_to);
    capture_block(&block->call, block->address, block->return_to, reading);
    end_reading(reading);
}

static __noinline void leave_new(struct pt_regs *registers, struct block *block)
{
    __u64 thread = bpf_get_current_pid_tgid();
    const struct call *outer = bpf_map_lookup_elem(&calls, &thread);
    if (!outer || !outer->is_new || registers->sp != outer->stack_pointer)
        return;
    *block = (struct block){*outer, running ? registers->ax : 0, return_address_of(outer)};
    bpf_map_delete_elem(&calls, &thread);
}

static __noinline int enter(struct pt_regs *registers, struct block *block)
{
    __u64 role = bpf_get_attach_cookie(registers);
    __u64 first = registers->di, second = registers->si, third = registers->dx;
    /* The verifier allows no choice between addresses in the context. */
    barrier_var(first);
    barrier_var(second);
    barrier_var(third);
    if (role == HEAP_NEW_RETURN)
        leave_new(registers, block);
    if (!running || role == HEAP_END_THREAD || role == HEAP_NEW_RETURN)
        return SKIP_RETURN;
    __sync_fetch_and_add(&call_count, 1);
    if (role == HEAP_FREE) {
        forget_block(first);
        return SKIP_RETURN;
    }
    __u64 thread = bpf_get_current_pid_tgid();
    struct call call = {.stack_pointer = registers->sp, .size = first, .is_new = role == HEAP_NEW};
    const struct call *outer = bpf_map_lookup_elem(&calls, &thread);
    if (outer && call.stack_pointer <= outer->stack_pointer && awaits_return(outer))
        return SKIP_RETURN;
    if (outer)
        bpf_map_delete_elem(&calls, &thread);

    if (role == HEAP_RESIZE) {
        /* Another thread may be given the old address before this call returns. */
        call.old_block = first;
        call.old_time = forget_block(first);
        call.size = second;
    } else if (role == HEAP_ALLOCATE_ARRAY) {
        call.size = first * second;
    } else if (role == HEAP_ALIGN) {
        call.size = second;
    } else if (role == HEAP_ALIGN_INTO) {
        call.result_at = first;
        call.size = third;
    }
    call.interval = choose_interval(call.size);
    /* Other calls are noted even so, or those that they make would give the block a second chance. */
    if (!call.interval && (role == HEAP_ALLOCATE_ALONE || role == HEAP_NEW))
        return SKIP_RETURN;
    if (bpf_map_update_elem(&calls, &thread, &call, BPF_ANY))
        __sync_fetch_and_add(&lost_to_table, 1);
    return role == HEAP_NEW ? SKIP_RETURN : WANT_RETURN;
}

static __noinline void leave(struct pt_regs *registers, struct block *block)
{
    __u64 thread = bpf_get_current_pid_tgid(), address = registers->ax;
    const struct call *outer = bpf_map_lookup_elem(&calls, &thread);
    if (!outer || outer->is_new || registers->sp <= outer->stack_pointer)
        return;
    struct call call = *outer;
    bpf_map_delete_elem(&calls, &thread);
    if (!running || registers->sp != call.stack_pointer + sizeof(__u64))
        return;
    if (call.result_at &&
        ((int)address || bpf_probe_read_user(&address, sizeof(address), (void *)call.result_at)))
        return;
    if (address && call.interval)
        *block = (struct block){call, address};
    else if (!address && call.old_time && call.size)
        keep_block(call.old_block, call.old_time);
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
    struct block block = {0};
    enter(registers, &block);
    record_block(&block);
    return 0;
}

SEC("uretprobe")
int on_return(struct pt_regs *registers)
{
    keep_own_stack(registers);
    struct block block = {0};
    leave(registers, &block);
    record_block(&block);
    return 0;
}

/* Where the kernel has uprobe sessions, this replaces both, and saves the trap on most returns. */
SEC("uprobe")
int on_session(struct pt_regs *registers)
{
    keep_own_stack(registers);
    struct block block = {0};
    int verdict = 0;
    if (registers->ip == bpf_get_func_ip(registers))
        verdict = enter(registers, &block);
    else
        leave(registers, &block);
    record_block(&block);
    return verdict;
}
