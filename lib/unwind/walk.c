#include "lib/unwind/walk.h"

#include "lib/unwind/arch/i386.h"
#include "lib/unwind/code_step.h"
#include "lib/unwind/runtime/registry.h"
#include "lib/unwind/signal_stack.h"

static bool has_file(const struct mapping *mapping)
{
    return module_has_file(mapping->module);
}

/* A call may be a function's last instruction, so a return address can lie in the next function. */
static uint64_t code_address(const struct walk *walk)
{
    return walk->registers.pc - !walk->interrupted;
}

static void offer_frame(struct walk *walk)
{
    walk->owner = NULL;
    walk->failure = STACK_COMPLETE;
    for (size_t i = 0; walk->runtimes && i < walk->runtimes->count; i++) {
        const struct attachment *attachment = &walk->runtimes->attached[i];
        if (attachment->runtime->enter && attachment->runtime->enter(attachment->state, walk)) {
            walk->owner = attachment;
            walk->rule = (struct rule){.kind = RULE_NONE};
            return;
        }
    }
}

/* A thread that is in the kernel's sigreturn has passed the trampoline's last instruction, and its entry. */
static bool is_leaving_signal(struct walk *walk, uint64_t address)
{
    return walk->interrupted && (walk->rule.kind == RULE_NONE || walk->rule.kind == RULE_FRAME_POINTER) &&
           has_file(walk->mapping) &&
           rule_cache_rule(walk->rules, walk->mapping->module, address - 1).kind == RULE_SIGNAL;
}

bool walk_enter_frame(struct walk *walk)
{
    uint64_t address = code_address(walk);
    const struct mapping *mapping = walk->mapping;
    if (!mapping || address < mapping->start || address >= mapping->end)
        mapping = address_space_find(walk->space, address);
    if (!mapping)
        return false;
    walk->mapping = mapping;
    address -= mapping->bias;
    if (has_file(mapping))
        walk->rule = rule_cache_rule(walk->rules, mapping->module, address);
    else
        walk->rule = (struct rule){.kind = mapping->module ? RULE_NONE : RULE_FRAME_POINTER};
    if (is_leaving_signal(walk, address)) {
        walk->registers.pc--;
        walk->rule = rule_cache_rule(walk->rules, mapping->module, --address);
    }
    /* It may be a leaf, whose caller the frame pointer would skip. */
    if (ARCH_HAS_LINK_REGISTER && walk->interrupted && mapping->module &&
        walk->rule.kind == RULE_FRAME_POINTER)
        walk->rule.kind = RULE_NONE;
    if (rule_is_planted(&walk->rule))
        address += !walk->interrupted;
    if (walk->rule.kind == RULE_STACK_BASE)
        walk->rule.kind = RULE_ROOT;
    bool knows_stack = !walk->only_pc && registers_has(&walk->registers, ARCH_SP);
    walk->frames[walk->count++] =
        (struct user_frame){.module = mapping->module,
                            .address = address,
                            .is_generated = !mapping->module,
                            .stack_pointer = knows_stack ? walk->registers.values[ARCH_SP] : 0};
    offer_frame(walk);
    return true;
}

void walk_insert_frame(struct walk *walk, size_t position, struct user_frame frame)
{
    if (walk->count == walk->capacity) {
        walk->overflowed = true;
        if (position >= walk->count)
            return;
        walk->count--;
    }
    memmove(walk->frames + position + 1, walk->frames + position, (walk->count - position) * sizeof(frame));
    walk->frames[position] = frame;
    walk->count++;
}

void walk_note(struct walk *walk, const char *cause, const char *remedy)
{
    struct stack_notes *notes = walk->notes;
    for (size_t i = 0; i < notes->count; i++)
        if (notes->items[i].cause == cause)
            return;
    if (notes->count < ARRAY_LENGTH(notes->items))
        notes->items[notes->count++] = (struct stack_note){cause, remedy};
}

enum step_result walk_step_by_rule(struct walk *walk, const struct rule *rule)
{
    static const uint8_t numbers[] = {ARCH_SAVED_REGISTERS};
    struct registers *registers = &walk->registers;
    uint64_t cfa, return_address = registers->values[ARCH_RA];
    if (registers_has(registers, rule->cfa_register))
        cfa = registers->values[rule->cfa_register] + (uint64_t)rule->cfa_offset;
    else if (rule->has_record && registers_has(registers, ARCH_FP))
        cfa = registers->values[ARCH_FP] - (uint64_t)rule->saved[SAVED_FP];
    else
        return STEP_FAILED;
    if (cfa < registers->values[ARCH_SP])
        return STEP_FAILED;
    if (rule->saved[SAVED_RA] != SAVED_UNCHANGED) {
        if (!stack_copy_read(&walk->stack, cfa + (uint64_t)rule->saved[SAVED_RA], &return_address))
            return stack_slot_missed(registers->values[ARCH_SP], cfa + (uint64_t)rule->saved[SAVED_RA]);
    } else if (!walk->interrupted || return_address == registers->pc) {
        return STEP_FAILED;
    }

    uint64_t known = 0;
    for (size_t i = SAVED_FP; i < ARCH_SAVED_COUNT; i++) {
        uint64_t slot = cfa + (uint64_t)rule->saved[i], bit = UINT64_C(1) << numbers[i];
        if (rule->saved[i] == SAVED_UNCHANGED || stack_copy_is_below(&walk->stack, slot))
            known |= registers->known & bit;
        else if (rule->saved[i] != SAVED_LOST &&
                 stack_copy_read_slot(&walk->stack, slot, &registers->values[numbers[i]]))
            known |= bit;
    }
    registers->known = known;
    registers_set(registers, ARCH_SP, cfa);
    registers->pc = arch_return_address(return_address);
    return STEP_DONE;
}

/* It is shown only .eh_frame. */
static bool is_for_libunwind(struct walk *walk)
{
    return walk->libunwind && eh_frame_find(&rule_cache_module(walk->rules, walk->mapping->module)->index,
                                            code_address(walk) - walk->mapping->bias, &walk->rules->entry);
}

static enum step_result step_by_libunwind(struct walk *walk)
{
    struct libunwind_frame frame = {rule_cache_module(walk->rules, walk->mapping->module),
                                    walk->mapping->bias, code_address(walk), &walk->stack};
    return libunwind_step(walk->libunwind, &frame, &walk->registers);
}

/* Returns how far up the caller's stack is if the interrupted function has no frame, or else -1. */
static int frameless_depth(struct walk *walk)
{
    uint64_t address = walk->registers.pc - walk->mapping->bias, top;
    int depth = (int)rule_cache_code(walk->rules, walk->mapping->module, address).frameless_depth;
    if (depth >= 0 || ARCH_HAS_LINK_REGISTER ||
        !stack_copy_read(&walk->stack, walk->registers.values[ARCH_SP], &top))
        return depth;
    /* Compilers give small leaf functions no frame, even when told to keep frame pointers. */
    const struct mapping *mapping;
    struct code_facts call = code_call_before(walk, arch_return_address(top), &mapping);
    if (call.call == CALL_NONE || call.callee_has_entry)
        return -1;
    bool calls_here = call.call == CALL_DIRECT && mapping->module == walk->mapping->module &&
                      address - call.callee < call.frameless_bytes;
    /* So does V8 to most of its builtins, which generated code calls, or other builtins jump to. */
    if (calls_here || rule_cache_seems_frameless(walk->rules, walk->mapping->module, address))
        return sizeof(top);
    if (!HAVE_ZYDIS)
        walk_note(walk, "in code without unwind tables, the innermost function's caller may be missing",
                  "This copy of Smolder was built without Zydis. Install Zydis 4, and build again.");
    return -1;
}

struct registers walk_above_record(const struct stack_copy *stack, uint64_t record, uint64_t caller_record,
                                   uint64_t pc)
{
    struct registers registers = registers_above_record(record, caller_record, pc);
    if (ARCH_WALKS_32_BIT && stack->is_32_bit)
        registers.values[ARCH_SP] = i386_stack_above_record(stack, record, pc);
    return registers;
}

/*
 * In code that keeps no frame pointer, the register may still hold that of some function further
 * up. Following it would skip frames and yet reach the root, so the record has to fit the call.
 */
enum step_result walk_step_by_frame_pointer(struct walk *walk)
{
    struct registers *registers = &walk->registers;
    uint64_t record = registers->values[ARCH_FP], caller_record, return_address;
    size_t word = stack_copy_word(&walk->stack);
    if (!registers_has(registers, ARCH_FP) || record < registers->values[ARCH_SP] || record & (word - 1))
        return STEP_FAILED;
    if (!stack_copy_read(&walk->stack, record, &caller_record) ||
        !stack_copy_read(&walk->stack, record + word, &return_address))
        return STEP_OUTSIDE_COPY;
    return_address = arch_return_address(return_address);
    const struct mapping *mapping;
    struct code_facts call = code_call_before(walk, return_address, &mapping);
    if (call.call == CALL_NONE || (call.call == CALL_DIRECT && call.callee_has_entry))
        return STEP_FAILED;
    *registers = walk_above_record(&walk->stack, record, caller_record, return_address);
    return STEP_DONE;
}

static enum step_result step_by_habit(struct walk *walk)
{
    int depth = walk->interrupted && has_file(walk->mapping) ? frameless_depth(walk) : -1;
    if (depth >= 0) {
        struct rule rule = {.cfa_offset = depth, .cfa_register = ARCH_SP};
        rule.saved[SAVED_RA] = depth ? -(int16_t)sizeof(uint64_t) : SAVED_UNCHANGED;
        return walk_step_by_rule(walk, &rule);
    }
    return walk->rule.kind == RULE_FRAME_POINTER ? walk_step_by_frame_pointer(walk) : STEP_FAILED;
}

/* The code was read without knowing which calls return, so the result has to follow a call. */
static enum step_result step_by_code(struct walk *walk, const struct rule *rule)
{
    struct registers callee = walk->registers;
    const struct mapping *mapping;
    enum step_result result = walk_step_by_rule(walk, rule);
    if (result != STEP_DONE || code_call_before(walk, walk->registers.pc, &mapping).call != CALL_NONE)
        return result;
    walk->registers = callee;
    return STEP_FAILED;
}

static struct rule read_rule(struct walk *walk)
{
    return rule_cache_read_rule(walk->rules, walk->mapping->module, code_address(walk) - walk->mapping->bias);
}

/* Only an interrupted function may be without the frame that the code around it keeps. */
static enum step_result step_32_bit_without_entry(struct walk *walk)
{
    struct rule rule = walk->interrupted && has_file(walk->mapping) ? read_rule(walk) : walk->rule;
    if (rule.kind == RULE_FROM_CODE)
        return step_by_code(walk, &rule);
    bool has_record = rule.kind == RULE_FRAME_POINTER && walk->rule.kind == RULE_FRAME_POINTER;
    return has_record && walk_step_by_frame_pointer(walk) == STEP_DONE ? STEP_DONE : STEP_FAILED;
}

/* Some assembly, such as glibc's memcpy, pushes more than its entry says. */
static enum step_result step_32_bit_leaf(struct walk *walk)
{
    enum step_result result = step_by_code(walk, &walk->rule);
    return result == STEP_FAILED ? step_32_bit_without_entry(walk) : result;
}

static bool step_by_prologue(struct walk *walk)
{
    if (!has_file(walk->mapping) || walk->rule.has_record)
        return false;
    struct rule rule = read_rule(walk);
    return rule.kind == RULE_FROM_CODE && step_by_code(walk, &rule) == STEP_DONE;
}

static enum step_result step_without_entry(struct walk *walk)
{
    if (walk->stack.is_32_bit)
        return step_32_bit_without_entry(walk);
    enum step_result result = code_step(walk);
    if (result != STEP_FAILED)
        return result;
    result = step_by_prologue(walk) ? STEP_DONE : step_by_habit(walk);
    /* The register may hold no frame pointer, so the copy is to blame only if it is known to fall short. */
    const uint64_t *values = walk->registers.values;
    bool falls_short =
        walk->sample->stack_is_cut && stack_slot_missed(values[ARCH_SP], values[ARCH_FP]) == result;
    return result == STEP_DONE || falls_short ? result : STEP_FAILED;
}

static enum step_result step_by_complex_rule(struct walk *walk)
{
#if ARCH_RUNS_RULE_PROGRAMS
    if (is_for_libunwind(walk)) {
        enum step_result result = step_by_libunwind(walk);
        return result == STEP_ROOT ? STEP_FAILED : result;
    }
    const struct rule_program *program =
        rule_cache_program(walk->rules, walk->mapping->module, code_address(walk) - walk->mapping->bias);
    return rule_program_run(program, &walk->stack, &walk->registers);
#else
    return walk->rule.kind == RULE_SIGNAL ? arch_step_out_of_signal(&walk->stack, &walk->registers)
                                          : STEP_FAILED;
#endif
}

static enum step_result step_out_of_signal(struct walk *walk)
{
    uint64_t trampoline = walk->registers.values[ARCH_SP];
    enum step_result result = step_by_complex_rule(walk);
    if (result == STEP_DONE)
        signal_stack_follow(walk, trampoline);
    return result;
}

static enum step_result step(struct walk *walk)
{
    if (walk->owner)
        return walk->owner->runtime->step(walk->owner->state, walk);
    switch (walk->rule.kind) {
    case RULE_SIMPLE:
        if (walk->stack.is_32_bit && walk->interrupted)
            return step_32_bit_leaf(walk);
        return is_for_libunwind(walk) ? step_by_libunwind(walk) : walk_step_by_rule(walk, &walk->rule);
    case RULE_COMPLEX:
        return step_by_complex_rule(walk);
    case RULE_SIGNAL:
        return step_out_of_signal(walk);
    case RULE_FROM_CODE:
        return step_by_code(walk, &walk->rule);
    case RULE_ROOT:
        return STEP_ROOT;
    default:
        return step_without_entry(walk);
    }
}

static enum stack_end explain_trouble(enum module_trouble trouble)
{
    if (trouble == MODULE_STALLED)
        return STACK_FILE_STALLED;
    if (trouble == MODULE_NO_ROOM)
        return STACK_NO_ROOM_FOR_FILE;
    return trouble == MODULE_NO_DESCRIPTORS ? STACK_NO_DESCRIPTORS : STACK_NO_FILE;
}

static enum stack_end explain_end(const struct walk *walk, enum step_result result)
{
    bool copy_was_full = walk->sample->stack_is_cut;
    if (walk->owner && walk->failure)
        return walk->failure;
    if (result == STEP_OUTSIDE_COPY)
        return copy_was_full ? STACK_LARGER_THAN_COPY : STACK_NOT_COPIED;
    if (walk->owner)
        return STACK_RUNTIME_FRAME;
    if (!walk->mapping->module)
        return STACK_GENERATED_CODE;
    if (!has_file(walk->mapping))
        return explain_trouble(walk->mapping->module->trouble);
    if (result == STEP_IN_RED_ZONE && !walk->stack.red_zone)
        return STACK_RED_ZONE;
    if (walk->rule.kind != RULE_NONE && walk->rule.kind != RULE_FRAME_POINTER)
        return STACK_INVALID;
    return rule_cache_module(walk->rules, walk->mapping->module)->debug_frame_is_too_large
               ? STACK_TABLES_TOO_LARGE
               : STACK_NO_UNWIND_ENTRY;
}

static bool enter_caller(struct walk *walk)
{
    walk->interrupted = walk->rule.kind == RULE_SIGNAL;
    return walk_enter_frame(walk);
}

enum stack_end walk_run(struct walk *walk)
{
    uint64_t failures = walk->rules->failures;
    if (!walk_enter_frame(walk))
        return STACK_INVALID;
    struct registers exact = {0};
    for (;;) {
        if (walk->interrupted)
            exact = walk->registers;
        if (walk->count == walk->capacity && walk->rule.kind != RULE_ROOT)
            return STACK_TOO_DEEP;
        uint64_t pc = walk->registers.pc, stack_pointer = walk->registers.values[ARCH_SP];
        enum step_result result = step(walk);
        /* A step that went without some of the file would be a guess. */
        if (walk->rules->failures != failures) {
            walk->registers.known = 0;
            return explain_trouble(walk->rules->trouble);
        }
        if (result == STEP_ROOT && (walk->owner || walk->rule.kind == RULE_ROOT))
            return STACK_COMPLETE;
        bool stuck = walk->registers.pc == pc && walk->registers.values[ARCH_SP] == stack_pointer;
        if (result == STEP_DONE && !stuck && enter_caller(walk))
            continue;
        if (code_step_again(walk, &exact, result) && enter_caller(walk))
            continue;
        if (result == STEP_DONE)
            walk->registers.known = 0;
        return explain_end(walk, result);
    }
}
