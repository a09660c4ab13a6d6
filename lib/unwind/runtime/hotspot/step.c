/*
 * Compiled frames have a fixed size, and the interpreter's have a frame pointer. Only a frame that was
 * interrupted, or a stub's, is in doubt. Each way to read it gives a caller, which has to be a place
 * where such a call can return.
 */
#include "lib/unwind/runtime/hotspot/jvm.h"

enum {
    WORD = sizeof(uint64_t),
    MAX_STUB_WORDS = 48,
    CALL_STUB_BYTES = 320,
};

struct caller {
    uint64_t pc, stack_pointer;
    uint64_t frame_slot; /* Where its frame pointer was saved, or 0 if the register still has it. */
};

/* What a caller has to show. */
enum proof {
    CALLS_METHOD,
    CALLS_ANYTHING,
    CALLS_THIS_BLOB,
};

static uint64_t register_value(const struct walk *walk, unsigned number)
{
    return registers_has(&walk->registers, number) ? walk->registers.values[number] : 0;
}

static uint64_t word_at(const struct walk *walk, uint64_t address)
{
    uint64_t value;
    return stack_copy_read(&walk->stack, address, &value) ? value : 0;
}

bool jvm_read_slot(const struct walk *walk, int slot, uint64_t *value)
{
    uint64_t address = register_value(walk, ARCH_FP) + (uint64_t)slot * WORD;
    return address >= register_value(walk, ARCH_SP) && stack_copy_read(&walk->stack, address, value);
}

static uint64_t original_pc(const struct walk *walk, const struct blob *blob, uint64_t pc,
                            uint64_t stack_pointer)
{
    if (!blob || blob->kind != BLOB_COMPILED || pc < blob->stubs)
        return pc;
    uint64_t original = word_at(walk, stack_pointer + blob->original_pc_offset);
    return range_has(blob->range, original) ? original : pc;
}

struct site jvm_caller_site(struct jvm *jvm, const struct walk *walk, uint64_t pc, uint64_t stack_pointer)
{
    /* A step has just looked at the caller, to check it. */
    if (pc == jvm->caller.pc && stack_pointer == jvm->caller.stack_pointer)
        return jvm->caller.site;
    struct site site = site_cache_find_call(&jvm->sites, &jvm->vm, pc, &walk->stack, stack_pointer);
    uint64_t original = original_pc(walk, site.blob, pc, stack_pointer);
    jvm->caller.pc = pc;
    jvm->caller.stack_pointer = stack_pointer;
    return jvm->caller.site = original == pc ? site : site_cache_find(&jvm->sites, &jvm->vm, original, false);
}

static bool calls_this_blob(struct jvm *jvm, const struct walk *walk, struct caller caller,
                            const struct blob *blob)
{
    uint64_t callee, pc = original_pc(walk, blob, caller.pc, caller.stack_pointer);
    return site_read_call(&jvm->vm, pc, &callee) && range_has(jvm->site.blob->range, callee);
}

static bool is_caller(struct jvm *jvm, const struct walk *walk, struct caller caller, enum proof proof)
{
    if (!blob_cache_heap(&jvm->sites.blobs, caller.pc)) {
        const struct mapping *mapping = address_space_find(walk->space, caller.pc);
        return proof == CALLS_ANYTHING && mapping && mapping->module;
    }
    struct site site = jvm_caller_site(jvm, walk, caller.pc, caller.stack_pointer);
    if (!site.blob)
        return false;
    if (proof == CALLS_THIS_BLOB)
        return site.follows_call && calls_this_blob(jvm, walk, caller, site.blob);
    /* The interpreter pushes a return address and jumps. */
    if (site.is_recorded || site.blob->kind == BLOB_INTERPRETER)
        return true;
    return site.follows_call && (proof == CALLS_ANYTHING || site.blob->kind != BLOB_COMPILED);
}

static bool go_to(struct jvm *jvm, struct walk *walk, struct caller caller, enum proof proof)
{
    if (caller.stack_pointer < register_value(walk, ARCH_SP) || !is_caller(jvm, walk, caller, proof))
        return false;
    uint64_t frame_pointer =
        caller.frame_slot ? word_at(walk, caller.frame_slot) : register_value(walk, ARCH_FP);
    walk->registers = (struct registers){.pc = arch_return_address(caller.pc)};
    registers_set(&walk->registers, ARCH_SP, caller.stack_pointer);
    registers_set(&walk->registers, ARCH_FP, frame_pointer);
    return true;
}

/* The return address is @words up the stack. */
static struct caller without_record(const struct walk *walk, size_t words)
{
    uint64_t slot = register_value(walk, ARCH_SP) + words * WORD;
    return (struct caller){word_at(walk, slot), slot + WORD, 0};
}

/* @record holds the caller's frame pointer, and then the return address. */
static struct caller from_record(const struct walk *walk, uint64_t record)
{
    return (struct caller){word_at(walk, record + WORD), record + 2 * WORD, record};
}

static struct caller from_size(const struct jvm *jvm, const struct walk *walk)
{
    return from_record(walk, register_value(walk, ARCH_SP) + jvm->site.blob->frame_bytes - 2 * WORD);
}

static void note_guess(struct jvm *jvm, const struct walk *walk)
{
    if (!jvm->sure_frames)
        jvm->sure_frames = walk->count;
}

static enum step_result failure_at(const struct walk *walk, struct caller caller)
{
    uint64_t beyond = caller.stack_pointer - (walk->stack.address + walk->stack.size);
    return beyond && beyond < STACK_COPY_LIMIT ? STEP_OUTSIDE_COPY : STEP_FAILED;
}

/* Between safepoints, more may have been pushed below a compiled frame. */
static struct caller from_end(const struct jvm *jvm, const struct walk *walk)
{
    struct frame_end end = jvm->site.end;
    uint64_t base = register_value(walk, end.base == BASE_REGISTER ? end.place : ARCH_SP);
    if (end.base == BASE_UNKNOWN)
        return from_size(jvm, walk);
    if (end.base == BASE_SLOT)
        base = word_at(walk, base + end.place);
    return from_record(walk, base + (uint64_t)end.offset - 2 * WORD);
}

static enum step_result step_compiled(struct jvm *jvm, struct walk *walk)
{
    struct caller caller = from_end(jvm, walk);
    if (jvm->site.frame == HOTSPOT_FRAME_ABSENT)
        caller = without_record(walk, 0);
    else if (jvm->site.frame == HOTSPOT_FRAME_RECORD_ONLY)
        caller = from_record(walk, register_value(walk, ARCH_SP));
    else if (jvm->site.frame == HOTSPOT_FRAME_UNSAVED)
        caller.frame_slot = 0;
    if (!jvm->site.is_recorded)
        note_guess(jvm, walk);
    if (!go_to(jvm, walk, caller, CALLS_METHOD))
        return failure_at(walk, caller);
    if (jvm->caller.site.is_recorded)
        site_note_caller(jvm->site.blob, &jvm->vm, caller.pc);
    return STEP_DONE;
}

/* Arguments and locals extend the caller's frame, so its own stack pointer is kept apart. */
static enum step_result step_interpreted(struct jvm *jvm, struct walk *walk)
{
    struct caller caller = without_record(walk, 0);
    uint64_t sender = register_value(walk, HOTSPOT_SENDER_REGISTER);
    switch (jvm->site.frame) {
    case HOTSPOT_FRAME_ENTERING:
        caller.stack_pointer = sender;
        if (!blob_cache_heap(&jvm->sites.blobs, caller.pc))
            caller.pc = register_value(walk, HOTSPOT_RETURN_REGISTER);
        break;
    case HOTSPOT_FRAME_RECORD_ONLY:
        caller = from_record(walk, register_value(walk, ARCH_SP));
        caller.stack_pointer = sender;
        break;
    case HOTSPOT_FRAME_BUILT:
        caller = from_record(walk, register_value(walk, ARCH_FP));
        if (!caller.pc)
            return failure_at(walk, caller);
        if (!jvm_read_slot(walk, HOTSPOT_SENDER_SLOT, &caller.stack_pointer))
            caller.stack_pointer = walk->interrupted ? sender : 0;
        if (caller.stack_pointer <= caller.frame_slot)
            return STEP_FAILED;
        break;
    default:
        hotspot_leave_interpreter(jvm->site.frame, &walk->registers, &caller.pc, &caller.stack_pointer);
    }
    return go_to(jvm, walk, caller, CALLS_METHOD) ? STEP_DONE : STEP_FAILED;
}

/* An adapter holds the return address in a register while it moves the stack pointer. */
static bool step_adapter(struct jvm *jvm, struct walk *walk)
{
    struct caller caller = without_record(walk, 0);
    uint64_t sender = register_value(walk, HOTSPOT_SENDER_REGISTER);
    if (!blob_cache_heap(&jvm->sites.blobs, caller.pc))
        caller =
            (struct caller){register_value(walk, HOTSPOT_RETURN_REGISTER), register_value(walk, ARCH_SP), 0};
    if (jvm->site.frame == HOTSPOT_FRAME_ENTERING)
        caller.stack_pointer = sender;
    /* Around a call to the JVM, the sender's register points at the return address. */
    if (!walk->interrupted)
        caller = (struct caller){word_at(walk, sender), sender + WORD, 0};
    return go_to(jvm, walk, caller, CALLS_METHOD);
}

/* The frame pointer register may be that of a frame further up, so the call has to lead to this stub. */
static bool step_interrupted_stub(struct jvm *jvm, struct walk *walk)
{
    const struct blob *blob = jvm->site.blob;
    if (jvm->site.frame == HOTSPOT_FRAME_ABSENT || blob->kind == BLOB_DISPATCH)
        return go_to(jvm, walk, without_record(walk, 0), CALLS_ANYTHING);
    if (jvm->site.frame == HOTSPOT_FRAME_RECORD_ONLY)
        return go_to(jvm, walk, from_record(walk, register_value(walk, ARCH_SP)), CALLS_ANYTHING);
    struct caller by_record = from_record(walk, register_value(walk, ARCH_FP));
    if (walk->registers.pc - (jvm->call_stub_return - CALL_STUB_BYTES) < CALL_STUB_BYTES * 3 / 2 &&
        !blob_cache_heap(&jvm->sites.blobs, by_record.pc))
        return go_to(jvm, walk, by_record, CALLS_ANYTHING);
    /* A record on top is the stub's own, even if C came here by a tail call or through a pointer. */
    bool is_on_top = by_record.frame_slot == register_value(walk, ARCH_SP);
    if (go_to(jvm, walk, by_record, is_on_top ? CALLS_ANYTHING : CALLS_THIS_BLOB))
        return true;
    for (size_t words = 0; words < MAX_STUB_WORDS; words++)
        if (go_to(jvm, walk, without_record(walk, words), CALLS_THIS_BLOB))
            return true;
    return blob->frame_bytes && walk->registers.pc >= blob->frame_complete &&
           go_to(jvm, walk, from_size(jvm, walk), CALLS_METHOD);
}

static enum step_result step_stub(struct jvm *jvm, struct walk *walk)
{
    if (walk->registers.pc != jvm->call_stub_return)
        note_guess(jvm, walk);
    const struct blob *blob = jvm->site.blob;
    if (blob->kind == BLOB_ADAPTER)
        return step_adapter(jvm, walk) ? STEP_DONE : STEP_FAILED;
    if (walk->interrupted)
        return step_interrupted_stub(jvm, walk) ? STEP_DONE : STEP_FAILED;
    struct caller caller = from_record(walk, register_value(walk, ARCH_FP));
    enum proof proof = CALLS_ANYTHING;
    if (blob->kind == BLOB_DISPATCH)
        caller = without_record(walk, 1); /* It has only aligned the stack for its call. */
    else if (blob->frame_bytes)
        caller = from_size(jvm, walk);
    else if (blob->kind != BLOB_UPCALL && walk->registers.pc != jvm->call_stub_return)
        proof = CALLS_THIS_BLOB;
    return go_to(jvm, walk, caller, proof) ? STEP_DONE : failure_at(walk, caller);
}

enum step_result jvm_step(struct jvm *jvm, struct walk *walk)
{
    if (!jvm->site.blob)
        return STEP_FAILED;
    if (jvm->site.blob->kind == BLOB_INTERPRETER)
        return step_interpreted(jvm, walk);
    return jvm->site.blob->name ? step_stub(jvm, walk) : step_compiled(jvm, walk);
}
