/* A thread's stacks as a BPF program puts them in a ring. Both sides include this. */
#pragma once

#include <linux/types.h>

enum {
    RECORD_REGISTERS = 17,
    RECORD_CHAIN_LENGTH = 127,
    RECORD_STACK_CHUNK = 1024, /* It divides a page, so that a chunk is either all there or all missing. */
};

struct stack_record {
    __u64 time; /* First, as struct bpf_ring wants. */
    __u64 cgroup;
    __s32 pid, tid;
    __u32 kernel_count, user_count;
    __u32 has_registers, is_32_bit;
    __u32 stack_start, stack_end;      /* The part of @stack that begins at the stack pointer. */
    __u64 detail[5];                   /* For the program's own use. */
    __u64 registers[RECORD_REGISTERS]; /* In perf's order. */
    __u64 kernel[RECORD_CHAIN_LENGTH], user[RECORD_CHAIN_LENGTH];
    __u8 stack[];
};
