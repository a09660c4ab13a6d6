#include "lib/unwind/runtime/go/go.h"

#include "lib/unwind/runtime/go/c_callers.h"

#define UNSEEN_FRAMES "[C code]"

enum {
    WORD = sizeof(uint64_t),
    DEFAULT_CHAIN_LIMIT = 127, /* kernel.perf_event_max_stack */
};

enum {
    END_BEHIND_C,
    END_TOO_DEEP,
};

struct go_process {
    struct c_callers c_callers;

    /* Of the current walk. */
    struct go_binary *binary; /* Of the current frame, or NULL. */
    struct go_facts facts;
    bool is_on_chain;        /* The walk has left the stack copy. */
    bool is_skipped_caller;  /* The current frame's pc may be its start, where it has no frame yet. */
    bool is_inferred;        /* The chain is not the kernel's. */
    struct call_chain chain; /* The return addresses that are left, from that of the current frame. */
};

static void *probe(const struct module *module, const struct elf_exports *exports)
{
    (void)exports;
    return go_binary_create(module);
}

static void forget(void *learned)
{
    go_binary_destroy(learned);
}

static size_t learned_bytes(const void *learned)
{
    return go_binary_bytes(learned);
}

/* Plugins and shared libraries are Go modules too, so each frame looks for its own. */
static void *attach(struct target_memory *memory, void *learned, const struct mapping *mapping)
{
    (void)memory, (void)learned, (void)mapping;
    return memory_allocate(1, sizeof(struct go_process));
}

static void detach(void *state)
{
    struct go_process *process = state;
    c_callers_deinit(&process->c_callers);
    free(process);
}

static size_t state_bytes(const void *state)
{
    const struct go_process *process = state;
    return sizeof(*process) + c_callers_memory(&process->c_callers);
}

static void begin(void *state, struct walk *walk)
{
    (void)walk;
    struct go_process *process = state;
    process->is_on_chain = process->is_skipped_caller = process->is_inferred = false;
}

static struct go_facts facts_at(struct walk *walk, const struct mapping *mapping, uint64_t address)
{
    struct go_binary *binary = mapping ? runtime_learned(walk, &go_runtime, mapping->module) : NULL;
    return binary ? go_binary_facts(binary, walk, address - mapping->bias)
                  : (struct go_facts){.role = GO_FOREIGN};
}

static bool enter(void *state, struct walk *walk)
{
    struct go_process *process = state;
    uint64_t address = walk->registers.pc - !walk->interrupted - walk->mapping->bias;
    process->binary = runtime_learned(walk, &go_runtime, walk->mapping->module);
    process->facts = process->binary ? go_binary_facts(process->binary, walk, address)
                                     : (struct go_facts){.role = GO_FOREIGN};
    if (process->facts.role == GO_OUTERMOST) {
        walk->rule.kind = RULE_ROOT;
        return false;
    }
    if (process->facts.role != GO_FOREIGN) {
        if (walk->rule.kind == RULE_NONE)
            walk->rule.kind = RULE_FRAME_POINTER;
        return !walk->only_pc;
    }
    if (process->binary && !process->binary->table.function_count)
        walk_note(walk, "its Go function table is damaged or of an unknown version, so only symbols name it",
                  "Build it with Go 1.18 or later, or leave it unstripped.");
    /* C code on the chain has a record only if it keeps a frame pointer. */
    process->facts.depth = rule_keeps_frame_pointer(&walk->rule) ? WORD : 0;
    return process->is_on_chain && walk->rule.kind != RULE_ROOT;
}

/* Retraces the kernel's steps to @wanted, and returns what it found from that record on. */
static struct call_chain chain_from(struct walk *walk, uint64_t wanted)
{
    struct call_chain chain = walk->sample->user;
    struct registers sampled;
    arch_load_registers(&sampled, walk->sample->registers);
    uint64_t record = sampled.values[ARCH_FP];
    for (size_t next = 1; next < chain.count; next++) {
        if (record == wanted)
            return (struct call_chain){chain.addresses + next, chain.count - next};
        /* Calls of duffcopy and duffzero get a record just below the stack, where nothing is copied. */
        if (record == walk->stack.address - WORD) {
            uint64_t call = chain.addresses[next] - 1;
            record += WORD + (uint64_t)facts_at(walk, address_space_find(walk->space, call), call).depth;
        } else if (!stack_copy_read(&walk->stack, record, &record))
            break;
    }
    return (struct call_chain){0};
}

/* A frame of which only the pc is known. The stack pointer changes just to show that the walk moved. */
static enum step_result move_to(struct walk *walk, uint64_t return_address)
{
    walk->registers.pc = arch_return_address(return_address);
    walk->registers.values[ARCH_SP]++;
    walk->registers.known = 0;
    return STEP_DONE;
}

static enum step_result step_along_chain(struct go_process *process, struct walk *walk)
{
    process->is_on_chain = true;
    if (!process->chain.count)
        return STEP_FAILED;
    process->chain.count--;
    return move_to(walk, *process->chain.addresses++);
}

static uint64_t own_record(const struct go_process *process, const struct walk *walk)
{
    return walk->registers.values[ARCH_SP] + (uint64_t)process->facts.depth - WORD;
}

static bool is_at_own_record(const struct go_process *process, const struct walk *walk)
{
    return process->facts.depth && registers_has(&walk->registers, ARCH_SP) &&
           walk->registers.values[ARCH_FP] == own_record(process, walk);
}

static enum step_result step_by_depth(struct go_process *process, struct walk *walk)
{
    bool has_record = process->facts.depth && (!walk->interrupted || is_at_own_record(process, walk));
    struct rule rule = {.cfa_offset = process->facts.depth + WORD, .cfa_register = ARCH_SP};
    for (size_t i = 0; i < ARCH_SAVED_COUNT; i++)
        rule.saved[i] = SAVED_LOST;
    rule.saved[SAVED_RA] = -WORD;
    rule.saved[SAVED_FP] = has_record ? -2 * WORD : SAVED_UNCHANGED;
    enum step_result result = walk_step_by_rule(walk, &rule);
    walk->registers.known &= result == STEP_DONE ? 1 << ARCH_SP | 1 << ARCH_FP : UINT64_MAX;
    if (result != STEP_OUTSIDE_COPY || !has_record)
        return result;
    process->chain = chain_from(walk, own_record(process, walk));
    return process->chain.count ? step_along_chain(process, walk) : result;
}

/*
 * A function with no frame leaves the frame pointer at its caller's record, so the chain skips that caller.
 * @call is the call that made the record. Returns an ELF address in the caller, or 0.
 */
static uint64_t find_skipped_caller(struct go_process *process, struct walk *walk, struct code_facts call)
{
    if (call.call == CALL_DIRECT)
        return go_binary_find_caller(process->binary, walk, call.callee, false, process->facts.start);
    /* Of an indirect call, the closure that the caller handed over may still tell. */
    const struct user_frame *closure = walk->count > 1 ? walk_frame(walk) - 1 : NULL;
    if (!closure || closure->module != walk->mapping->module)
        return 0;
    return go_binary_find_caller(process->binary, walk, closure->address, true, process->facts.start);
}

/* For a frame whose stack pointer is on another stack, or whose stack was not copied. */
static enum step_result step_by_record(struct go_process *process, struct walk *walk)
{
    struct registers *registers = &walk->registers;
    uint64_t record = registers->values[ARCH_FP], return_address, caller_record;
    bool is_copied = !process->is_on_chain && stack_copy_read(&walk->stack, record, &caller_record) &&
                     stack_copy_read(&walk->stack, record + WORD, &return_address);
    if (!process->is_on_chain && !registers_has(registers, ARCH_FP))
        return STEP_FAILED;
    if (!is_copied) {
        if (!process->is_on_chain)
            process->chain = chain_from(walk, record);
        if (!process->chain.count)
            return STEP_FAILED;
        return_address = process->chain.addresses[0];
    }

    if (!process->facts.depth || (walk->interrupted && !is_at_own_record(process, walk))) {
        struct code_facts call = {.call = CALL_NONE};
        if (return_address > walk->mapping->start && return_address <= walk->mapping->end)
            call = rule_cache_code(walk->rules, walk->mapping->module, return_address - walk->mapping->bias);
        if (!process->facts.depth || call.call != CALL_DIRECT || call.callee != process->facts.start) {
            uint64_t caller = find_skipped_caller(process, walk, call);
            if (!caller)
                return STEP_FAILED;
            process->is_skipped_caller = true;
            process->is_on_chain = !is_copied;
            move_to(walk, caller + walk->mapping->bias + 1);
            registers_set(registers, ARCH_FP, record);
            return STEP_DONE;
        }
    }
    if (!is_copied)
        return step_along_chain(process, walk);
    *registers = (struct registers){.pc = arch_return_address(return_address)};
    registers_set(registers, ARCH_SP, record + 2 * (uint64_t)WORD);
    registers_set(registers, ARCH_FP, caller_record);
    return STEP_DONE;
}

/* The frame that the signal interrupted is on another stack, as a rule. */
static enum step_result step_out_of_signal(struct go_process *process, struct walk *walk)
{
    uint64_t context = walk->registers.values[ARCH_SP];
    if (process->facts.role == GO_SIGNAL_HANDLER)
        context += (uint64_t)process->facts.depth + WORD;
    struct registers interrupted;
    if (process->is_on_chain || !arch_go_signal_context(&walk->stack, context, &interrupted))
        return STEP_FAILED;
    walk->registers = interrupted;
    walk->rule.kind = RULE_SIGNAL;
    if (!stack_copy_read(&walk->stack, interrupted.values[ARCH_SP], &(uint64_t){0})) {
        process->is_on_chain = true;
        process->chain = chain_from(walk, interrupted.values[ARCH_FP]);
    }
    return STEP_DONE;
}

static enum step_result step_out_of_c(struct go_process *process, struct walk *walk)
{
    enum step_result result = step_by_record(process, walk);
    if (result == STEP_DONE || process->is_on_chain || walk->interrupted)
        return result;
    process->chain = c_callers_find(&process->c_callers, process->binary, walk, process->facts);
    process->is_inferred = true;
    if (process->chain.count)
        walk_note(walk, "its C code keeps no frame pointers, so the Go callers are inferred from later calls",
                  "For exact ones, build it with CGO_CFLAGS='-O2 -fno-omit-frame-pointer'.");
    return step_along_chain(process, walk);
}

/* The C code that called back is on the thread's stack, so only the chain shows it. */
static void add_c_frames(struct walk *walk, struct call_chain chain)
{
    for (size_t i = 0; i < chain.count; i++) {
        uint64_t address = arch_return_address(chain.addresses[i]) - 1;
        const struct mapping *mapping = address_space_find(walk->space, address);
        if (!mapping || !module_has_file(mapping->module))
            break;
        walk_insert_frame(walk, walk->count,
                          (struct user_frame){.module = mapping->module, .address = address - mapping->bias});
        struct go_facts facts = facts_at(walk, mapping, address);
        struct rule rule = rule_cache_rule(walk->rules, mapping->module, address - mapping->bias);
        if (facts.role == GO_CALLS_C || rule.kind == RULE_ROOT)
            return;
        if (facts.role == GO_FOREIGN ? !rule_keeps_frame_pointer(&rule) : !facts.depth)
            break;
        i += facts.has_false_record;
    }
    walk_insert_frame(walk, walk->count, (struct user_frame){.name = UNSEEN_FRAMES});
}

/* On the goroutine's stack, a callback seems to be called by whatever left Go, or else to be outermost. */
static enum step_result step_out_of_callback(struct go_process *process, struct walk *walk)
{
    uint64_t return_address, record = walk->registers.values[ARCH_FP];
    if (!process->facts.depth || is_at_own_record(process, walk) ||
        !stack_copy_read(&walk->stack, own_record(process, walk) + WORD, &return_address))
        return step_by_depth(process, walk);
    struct go_facts caller = facts_at(walk, walk->mapping, return_address);
    enum step_result result = step_by_depth(process, walk);
    if (result != STEP_DONE || (caller.role != GO_SUSPENDED && caller.role != GO_OUTERMOST))
        return result;
    add_c_frames(walk, chain_from(walk, record));
    if (walk->count == walk->capacity) {
        walk->failure = STACK_TOO_DEEP;
        return STEP_FAILED;
    }
    if (caller.role == GO_OUTERMOST)
        return STEP_DONE;
    process->facts = caller;
    walk->interrupted = false;
    return step_by_depth(process, walk);
}

static enum step_result step_frame(struct go_process *process, struct walk *walk)
{
    enum go_role role = process->facts.role;
    if (process->is_skipped_caller) {
        process->is_skipped_caller = false;
        if (!process->binary)
            return STEP_FAILED;
        process->facts.depth = WORD;
        return step_by_record(process, walk);
    }
    if (role == GO_FOREIGN)
        return process->facts.depth ? step_along_chain(process, walk) : STEP_FAILED;
    if (role == GO_SIGNAL_HANDLER || role == GO_SIGNAL_RETURN)
        return step_out_of_signal(process, walk);
    if (role == GO_CALLS_C)
        return step_out_of_c(process, walk);
    if (process->is_on_chain && process->facts.has_false_record) {
        if (walk->interrupted || !process->chain.count)
            return STEP_FAILED;
        process->chain = (struct call_chain){process->chain.addresses + 1, process->chain.count - 1};
    }
    if (process->is_on_chain || role == GO_SWITCHES_STACK)
        return step_by_record(process, walk);
    return role == GO_CALLED_FROM_C ? step_out_of_callback(process, walk) : step_by_depth(process, walk);
}

static enum step_result step(void *state, struct walk *walk)
{
    struct go_process *process = state;
    if (process->facts.role == GO_INJECTED)
        walk->rule.kind = RULE_SIGNAL;
    enum step_result result = step_frame(process, walk);
    if (result == STEP_DONE || !process->is_on_chain)
        return result;
    if (process->is_inferred || process->facts.role == GO_FOREIGN)
        walk->failure = runtime_end(&go_runtime, END_BEHIND_C);
    else if (!process->chain.count && walk->sample->user.count >= DEFAULT_CHAIN_LIMIT)
        walk->failure = runtime_end(&go_runtime, END_TOO_DEEP);
    return result;
}

const struct runtime go_runtime = {
    .probe = probe,
    .forget = forget,
    .learned_bytes = learned_bytes,
    .attach = attach,
    .detach = detach,
    .state_bytes = state_bytes,
    .begin = begin,
    .enter = enter,
    .step = step,
    .ends[END_BEHIND_C] = {"C code without frame pointers hides which Go code called it",
                           "Build it with CGO_CFLAGS='-O2 -fno-omit-frame-pointer'."},
    .ends[END_TOO_DEEP] = {"a goroutine has more frames than the kernel follows",
                           "Raise the limit: sudo sysctl kernel.perf_event_max_stack=512"},
};
