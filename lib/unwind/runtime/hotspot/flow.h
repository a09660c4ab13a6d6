/*
 * The JIT describes a compiled method only at its safepoints: its calls, and the polls in its loops.
 * For any other instruction, every path from it is followed to the first safepoint or the return.
 * Address order says nothing, since the compiler moves blocks far from their neighbours. That gives:
 *
 * - Where the frame ends. It has its fixed size at each safepoint, but in between, intrinsics
 *   such as String.compareTo and the collectors' barriers push more.
 * - The inlined methods that all those safepoints share, which the instruction is taken to be in.
 *   If it is part of a loop that has a poll, it is in that poll's methods, wherever the loop's exits lead.
 */
#pragma once

#include "lib/unwind/runtime/hotspot/records.h"

enum frame_base {
    BASE_UNKNOWN,
    BASE_STACK_POINTER,
    BASE_SLOT,     /* The word that is @place bytes from the stack pointer. */
    BASE_REGISTER, /* The one numbered @place. */
};

/* The caller's stack pointer is @offset bytes above the base. */
struct frame_end {
    uint8_t base; /* enum frame_base */
    uint16_t place;
    int32_t offset;
};

struct flow {
    struct frame_end end;
    struct chain chain; /* Empty if only the compiled method itself is sure. */
};

void flow_follow(struct records *records, uint64_t pc, struct flow *flow);
