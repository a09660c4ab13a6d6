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

static long lua_seek_header(__u32 step, struct walker *walker)
{
    struct lua_scratch *scratch = lua_scratch_of(walker);
    __u64 address = scratch->pc - (step + 1) * INSTRUCTION;
    __u8 opcode;
    if (!LUA_READ(opcode, address))
        return STOP;
    if (opcode < FIRST_HEADER_OPCODE)
        return GO_ON;
    scratch->found = opcode < FIRST_BUILTIN_OPCODE ? address : 0;
    return STOP;
}

/* The closure may be only in a register, but the bytecode leads back to its function. */
static __noinline void lua_add_inlined(struct walker *walker, __u32 token)
{
    struct lua_scratch *scratch = lua_scratch_of(walker);
    struct lua_frame frame = {.place = token};
    scratch->found = 0;
    if (scratch->pc)
        walker_loop(walker, MAX_INSTRUCTIONS, lua_seek_header);
    if (!scratch->found || !lua_identify(walker, scratch->found, scratch->pc, &frame))
        frame.prototype = 0;
    lua_add_frame(walker, frame);
}

static long lua_read_entry(__u32 step, struct walker *walker)
{
    struct lua_scratch *scratch = lua_scratch_of(walker);
    struct snapshot_entry entry;
    if (!LUA_READ(entry, scratch->entries + (scratch->entry_count - 1 - step) * sizeof(entry)))
        return STOP;
    if (!(entry.flags & (ENTRY_IS_LINK | ENTRY_IS_CONTINUATION)))
        return GO_ON;
    if (entry.slot == OWN_LINK_SLOT) {
        scratch->capture.is_tail_called = true;
        return GO_ON;
    }
    /* A wide constant is in the slot after its instruction. */
    __u64 link = walker_word(walker, scratch->instructions + (entry.instruction + 1) * SLOT);
    if ((link & LINK_FULL_KIND) == LINK_VARARG)
        return GO_ON;
    if (entry.flags & ENTRY_IS_LINK)
        lua_add_inlined(walker, link);
    scratch->pc = (link & LINK_KIND) == LINK_LUA ? link : 0;
    return GO_ON;
}

/* Returns how many frames it added. */
static __noinline __u32 lua_add_snapshot(struct walker *walker, __u64 address, __u64 entries)
{
    struct lua_scratch *scratch = lua_scratch_of(walker);
    struct lua_snapshot snapshot;
    __u64 count = scratch->count;
    if (!LUA_READ(snapshot, address))
        return 0;
    scratch->entries = entries + (__u64)snapshot.first_entry * sizeof(struct snapshot_entry);
    scratch->entry_count = snapshot.entry_count;
    __u64 pc =
        walker_word(walker, scratch->entries + snapshot.entry_count * sizeof(struct snapshot_entry)) >> 8;
    scratch->pc = pc + INSTRUCTION;
    walker_loop(walker, snapshot.entry_count, lua_read_entry);
    lua_add_inlined(walker, 0);
    return scratch->count - count;
}

/* Narrows @left and @right to the last snapshot, of those at @entries, that starts at or before @found. */
static long lua_halve(__u32 step, struct walker *walker)
{
    struct lua_scratch *scratch = lua_scratch_of(walker);
    struct lua_snapshot snapshot;
    __u64 middle = (scratch->left + scratch->right) / 2;
    if (middle == scratch->left || !LUA_READ(snapshot, scratch->entries + middle * sizeof(snapshot)))
        return STOP;
    if (snapshot.code_offset <= scratch->found)
        scratch->left = middle;
    else
        scratch->right = middle;
    return GO_ON;
}

static __noinline void lua_add_inlined_calls(struct walker *walker)
{
    struct lua_scratch *scratch = lua_scratch_of(walker);
    struct lua_capture *capture = &scratch->capture;
    struct lua_trace trace;
    __s32 number;
    if (!LUA_READ(number, capture->global + lua_watch_of(walker)->layout.state) || number <= 0)
        return;
    __u64 traces = walker_word(walker, capture->global + lua_watch_of(walker)->layout.traces);
    if (!LUA_READ(trace, walker_word(walker, traces + (__u64)number * SLOT)) || trace.number != number)
        return;
    __u64 offset = walker->reading->registers[RECORD_PC] - trace.code;
    if (offset >= trace.code_size)
        offset = walker_word(walker, capture->c_frame - TRACE_SAVED_BYTES - trace.spill_bytes - SLOT) - 1 -
                 trace.code;
    /* By its last jump, a trace that is no loop has put its frames on the stack. */
    if (offset >= trace.code_size || (!trace.loop_offset && offset + TRACE_TAIL_BYTES >= trace.code_size))
        return;

    scratch->entries = trace.snapshots;
    scratch->found = offset;
    scratch->left = 0;
    scratch->right = trace.snapshot_count;
    walker_loop(walker, MAX_HALVINGS, lua_halve);
    __u64 before = scratch->left, after = before + 1;
    if (after == trace.snapshot_count)
        after = trace.loop_offset ? 0 : before;
    scratch->instructions = trace.instructions;
    capture->before_count =
        lua_add_snapshot(walker, trace.snapshots + before * sizeof(struct lua_snapshot), trace.entries);
    capture->after_count =
        lua_add_snapshot(walker, trace.snapshots + after * sizeof(struct lua_snapshot), trace.entries);
    if (scratch->count == LUA_MAX_FRAMES)
        capture->before_count = capture->after_count = 0;
}
