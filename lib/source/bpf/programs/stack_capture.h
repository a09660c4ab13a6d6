/*
 * For BPF programs: puts a thread's registers and user stack in a ring. Unlike perf, it copies
 * and takes room for only the part of the stack that is in use.
 */
#pragma once

#include "lib/source/bpf/programs/stack_record.h"
#include "lib/source/bpf/programs/task.h"

enum {
    SMALLEST_COPY = 4096,
    LARGEST_COPY = 65536,
    PF_IO_WORKER = 0x10,
    PF_KTHREAD = 0x200000,
    USER_32_BIT_SEGMENT = 0x23,
};

struct capture {
    struct task_struct *task;
    bool is_current; /* Otherwise the program must be one that may sleep. */
    bool copy_stack; /* Otherwise it follows frame pointers only. */
    __u64 return_to; /* If the thread is at a return instruction: take it as having returned there. */
};

static __always_inline bool read_user(struct capture capture, void *to, __u32 size, __u64 from)
{
    return capture.is_current ? !bpf_probe_read_user(to, size, (void *)from)
                              : !bpf_copy_from_user_task(to, size, (void *)from, capture.task, 0);
}

/* The C library keeps a thread's own data just above its stack. Returns 0 if neither end is near. */
static __always_inline __u64 stack_in_use(struct task_struct *task, __u64 bottom)
{
    __u64 to_main_end = BPF_CORE_READ(task, mm, start_stack) - bottom;
    __u64 to_thread_end = BPF_CORE_READ(task, thread.fsbase) - bottom;
    __u64 nearest = to_main_end < to_thread_end ? to_main_end : to_thread_end;
    return nearest < LARGEST_COPY ? nearest + 64 : 0;
}

static __always_inline void save_registers(struct stack_record *record, const struct pt_regs *user)
{
    __u64 *to = record->registers;
    to[0] = user->ax, to[1] = user->bx, to[2] = user->cx, to[3] = user->dx, to[4] = user->si;
    to[5] = user->di, to[6] = user->bp, to[7] = user->sp, to[8] = user->ip;
    to[9] = user->r8, to[10] = user->r9, to[11] = user->r10, to[12] = user->r11;
    to[13] = user->r12, to[14] = user->r13, to[15] = user->r14, to[16] = user->r15;
    record->is_32_bit = (__u16)user->cs == USER_32_BIT_SEGMENT;
}

static __always_inline void follow_frame_pointers(struct capture capture, struct stack_record *record,
                                                  const struct pt_regs *user)
{
    struct {
        __u64 caller, return_address;
    } frame = {user->bp, user->ip};
    for (__u32 i = 0; i < RECORD_CHAIN_LENGTH; i++) {
        record->user[i] = frame.return_address;
        record->user_count = i + 1;
        if (!read_user(capture, &frame, sizeof(frame), frame.caller))
            break;
    }
}

/* Below a known end, a missing page is a buffer that was never touched. It reads as zeroes. */
static __always_inline void copy_stack(struct capture capture, struct stack_record *record, __u32 room,
                                       __u64 bottom, __u64 in_use)
{
    for (__u32 done = 0; done < room && (!in_use || done < in_use); done += RECORD_STACK_CHUNK) {
        if (!read_user(capture, record->stack + done, RECORD_STACK_CHUNK, bottom + done) && !in_use)
            break;
        record->stack_end = done + RECORD_STACK_CHUNK;
    }
}

/* Returns NULL if @ring is full. The caller adds the ids and the kernel's stack, and submits it. */
static __always_inline struct stack_record *capture_user_stack(struct capture capture, void *ring)
{
    struct task_struct *task = capture.task; /* CO-RE would look for our own struct in the kernel. */
    struct pt_regs user = {0};
    bool has_registers = !(BPF_CORE_READ(task, flags) & (PF_KTHREAD | PF_IO_WORKER));
    if (has_registers)
        bpf_probe_read_kernel(&user, sizeof(user), (void *)bpf_task_pt_regs(task));
    if (capture.return_to) {
        user.ip = capture.return_to;
        user.sp += sizeof(__u64);
    }
    __u64 bottom = user.sp & ~(__u64)(RECORD_STACK_CHUNK - 1);
    __u64 in_use = stack_in_use(task, bottom);
    bool copies = has_registers && capture.copy_stack;

    /* The verifier wants a constant size on each path. */
    __u32 room = SMALLEST_COPY;
    while (copies && room < LARGEST_COPY && (!in_use || room < in_use)) {
        room *= 2;
        barrier_var(room);
    }
    room += RECORD_STACK_CHUNK;
    struct stack_record *record = bpf_ringbuf_reserve(ring, sizeof(*record) + room, 0);
    if (!record)
        return NULL;
    record->time = bpf_ktime_get_ns();
    record->cgroup = cgroup_id(task_cgroup(task));
    record->has_registers = has_registers;
    record->user_count = record->stack_end = 0;
    record->stack_start = user.sp - bottom;
    save_registers(record, &user);
    if (copies)
        copy_stack(capture, record, room, bottom, in_use);
    if (has_registers && (!copies || !in_use))
        follow_frame_pointers(capture, record, &user);
    return record;
}

static __always_inline void capture_kernel_stack(struct capture capture, struct stack_record *record,
                                                 void *context)
{
    long size = capture.is_current
                    ? bpf_get_stack(context, record->kernel, sizeof(record->kernel), 0)
                    : bpf_get_task_stack(capture.task, record->kernel, sizeof(record->kernel), 0);
    record->kernel_count = size > 0 ? (__u64)size / sizeof(__u64) : 0;
}

/* The reader comes on a timer, and is woken only when the ring starts to fill. */
static __always_inline void capture_submit(struct stack_record *record, void *ring)
{
    bool filling = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) > bpf_ringbuf_query(ring, BPF_RB_RING_SIZE) / 8;
    bpf_ringbuf_submit(record, filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}
