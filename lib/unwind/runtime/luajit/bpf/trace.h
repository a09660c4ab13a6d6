/* For the Lua reader: finds the calls that the running trace has inlined. The layouts are lj_jit.h's. */
#pragma once

#include "lib/unwind/runtime/luajit/bpf/walk.h"

/* GCtrace */
struct lua_trace {
    __u64 next;
    __u8 marks, type;
    __u16 snapshot_count;
    __u64 unused, gray, instructions, counts, snapshots, entries, first_prototype, first_pc;
    __u32 first_instruction, code_size;
    __u64 code;
    __u32 loop_offset;
    __u16 child_count, spill_bytes, number;
};

/* The state of the Lua stack from one place in a trace's code on. Its pc follows its entries. */
struct lua_snapshot {
    __u32 first_entry;
    __u16 instruction, code_offset;
    __u8 slot_count, top_slot, entry_count, exits;
};

struct snapshot_entry {
    __u16 instruction;
    __u8 flags, slot;
};

enum {
    ENTRY_IS_LINK = 1,
    ENTRY_IS_CONTINUATION = 2,
    OWN_LINK_SLOT = 1,
    TRACE_SAVED_BYTES = 16,
    TRACE_TAIL_BYTES = 12,
    FIRST_HEADER_OPCODE = 89, /* BC_FUNCF. Only a function's first instruction is this or higher. */
    FIRST_BUILTIN_OPCODE = 95,
    MAX_INSTRUCTIONS = 4096,
    MAX_HALVINGS = 17,
};

static long seek_header(__u32 step, struct loop *loop)
{
    __u64 address = loop->scratch->pc - (step + 1) * INSTRUCTION;
    __u8 opcode;
    if (!READ(opcode, address))
        return STOP;
    if (opcode < FIRST_HEADER_OPCODE)
        return GO_ON;
    loop->scratch->found = opcode < FIRST_BUILTIN_OPCODE ? address : 0;
    return STOP;
}

/* The closure may be only in a register, but the bytecode leads back to its function. */
static __noinline void add_inlined(struct scratch *scratch, __u32 token)
{
    struct lua_frame frame = {.place = token};
    scratch->found = 0;
    if (scratch->pc)
        bpf_loop(MAX_INSTRUCTIONS, seek_header, &(struct loop){scratch}, 0);
    if (!scratch->found || !identify(scratch, scratch->found, scratch->pc, &frame))
        frame.prototype = 0;
    add_frame(scratch, frame);
}

static long read_entry(__u32 step, struct loop *loop)
{
    struct scratch *scratch = loop->scratch;
    struct snapshot_entry entry;
    if (!READ(entry, scratch->entries + (scratch->entry_count - 1 - step) * sizeof(entry)))
        return STOP;
    if (!(entry.flags & (ENTRY_IS_LINK | ENTRY_IS_CONTINUATION)))
        return GO_ON;
    if (entry.slot == OWN_LINK_SLOT) {
        scratch->capture.is_tail_called = true;
        return GO_ON;
    }
    /* A wide constant is in the slot after its instruction. */
    __u64 link = read_word(scratch->instructions + (entry.instruction + 1) * SLOT);
    if ((link & LINK_FULL_KIND) == LINK_VARARG)
        return GO_ON;
    if (entry.flags & ENTRY_IS_LINK)
        add_inlined(scratch, link);
    scratch->pc = (link & LINK_KIND) == LINK_LUA ? link : 0;
    return GO_ON;
}

/* Returns how many frames it added. */
static __noinline __u32 add_snapshot(struct scratch *scratch, __u64 address, __u64 entries)
{
    struct lua_snapshot snapshot;
    __u64 count = scratch->count;
    if (!READ(snapshot, address))
        return 0;
    scratch->entries = entries + (__u64)snapshot.first_entry * sizeof(struct snapshot_entry);
    scratch->entry_count = snapshot.entry_count;
    __u64 pc = read_word(scratch->entries + snapshot.entry_count * sizeof(struct snapshot_entry)) >> 8;
    scratch->pc = pc + INSTRUCTION;
    bpf_loop(snapshot.entry_count, read_entry, &(struct loop){scratch}, 0);
    add_inlined(scratch, 0);
    return scratch->count - count;
}

/* Narrows @left and @right to the last snapshot, of those at @entries, that starts at or before @found. */
static long halve(__u32 step, struct loop *loop)
{
    struct scratch *scratch = loop->scratch;
    struct lua_snapshot snapshot;
    __u64 middle = (scratch->left + scratch->right) / 2;
    if (middle == scratch->left || !READ(snapshot, scratch->entries + middle * sizeof(snapshot)))
        return STOP;
    if (snapshot.code_offset <= scratch->found)
        scratch->left = middle;
    else
        scratch->right = middle;
    return GO_ON;
}

static __noinline void add_inlined_calls(struct scratch *scratch)
{
    struct lua_capture *capture = &scratch->capture;
    struct lua_trace trace;
    __s32 number;
    if (!READ(number, capture->global + scratch->watch.layout.state) || number <= 0)
        return;
    __u64 traces = read_word(capture->global + scratch->watch.layout.traces);
    if (!READ(trace, read_word(traces + (__u64)number * SLOT)) || trace.number != number)
        return;
    __u64 offset = scratch->user.ip - trace.code;
    if (offset >= trace.code_size)
        offset = read_word(capture->c_frame - TRACE_SAVED_BYTES - trace.spill_bytes - SLOT) - 1 - trace.code;
    /* By its last jump, a trace that is no loop has put its frames on the stack. */
    if (offset >= trace.code_size || (!trace.loop_offset && offset + TRACE_TAIL_BYTES >= trace.code_size))
        return;

    scratch->entries = trace.snapshots;
    scratch->found = offset;
    scratch->left = 0;
    scratch->right = trace.snapshot_count;
    bpf_loop(MAX_HALVINGS, halve, &(struct loop){scratch}, 0);
    __u64 before = scratch->left, after = before + 1;
    if (after == trace.snapshot_count)
        after = trace.loop_offset ? 0 : before;
    scratch->instructions = trace.instructions;
    capture->before_count =
        add_snapshot(scratch, trace.snapshots + before * sizeof(struct lua_snapshot), trace.entries);
    capture->after_count =
        add_snapshot(scratch, trace.snapshots + after * sizeof(struct lua_snapshot), trace.entries);
    if (scratch->count == LUA_MAX_FRAMES)
        capture->before_count = capture->after_count = 0;
}
