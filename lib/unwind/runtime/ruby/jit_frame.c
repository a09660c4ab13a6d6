#include "lib/unwind/runtime/ruby/jit_frame.h"

enum {
    WORD = sizeof(uint64_t),
    MAX_FRAME_WORDS = 20, /* It saves registers around a call of the compiler. */
    MAX_RECORDED_FRAME = 4096,
    ENTRY_WORDS = 3, /* Its entry point saves the three that it uses for the VM. */
};

enum word_kind {
    WORD_OTHER,
    WORD_GENERATED_CODE,
    WORD_RETURN_TO_VM, /* From an indirect call. */
    WORD_RETURN_ELSEWHERE,
};

static enum word_kind kind_of_word(struct walk *walk, uint64_t vm, uint64_t address)
{
    uint64_t word;
    const struct mapping *mapping =
        stack_copy_read(&walk->stack, address, &word) ? address_space_find(walk->space, word) : NULL;
    if (!mapping || !module_has_file(mapping->module))
        return mapping && !mapping->module ? WORD_GENERATED_CODE : WORD_OTHER;
    enum call_kind call = rule_cache_code(walk->rules, mapping->module, word - mapping->bias).call;
    if (call == CALL_NONE)
        return WORD_OTHER;
    return call == CALL_INDIRECT && mapping->module->serial == vm ? WORD_RETURN_TO_VM : WORD_RETURN_ELSEWHERE;
}

/* ZJIT's frames have slots that are not yet written, but always a frame record. */
static uint64_t find_by_record(struct walk *walk, uint64_t vm)
{
    uint64_t record = walk->registers.values[ARCH_FP], size = record - walk->registers.values[ARCH_SP];
    if (!registers_has(&walk->registers, ARCH_FP) || size > MAX_RECORDED_FRAME)
        return 0;
    enum word_kind kind = kind_of_word(walk, vm, record + WORD);
    bool is_entry = kind == WORD_RETURN_TO_VM && size <= (size_t)(ENTRY_WORDS + 1) * WORD;
    return is_entry || kind == WORD_GENERATED_CODE ? record + WORD : 0;
}

/* Every word of YJIT's frame is in use, so no return address in it is left over from an earlier call. */
uint64_t ruby_jit_frame_find(struct walk *walk, uint64_t vm, bool has_zjit)
{
    uint64_t slot = has_zjit ? find_by_record(walk, vm) : 0;
    if (slot)
        return slot;
    for (size_t i = walk->interrupted ? 0 : ENTRY_WORDS; i < MAX_FRAME_WORDS; i++) {
        slot = walk->registers.values[ARCH_SP] + i * WORD;
        enum word_kind kind = kind_of_word(walk, vm, slot);
        if (kind == WORD_RETURN_TO_VM || kind == WORD_RETURN_ELSEWHERE)
            return kind == WORD_RETURN_TO_VM ? slot : 0;
    }
    return 0;
}

enum step_result ruby_jit_frame_step(struct walk *walk, uint64_t return_slot)
{
    const struct registers *registers = &walk->registers;
    struct rule rule = {.cfa_offset = (int32_t)(return_slot + WORD - registers->values[ARCH_SP]),
                        .cfa_register = ARCH_SP};
    for (size_t i = 0; i < ARCH_SAVED_COUNT; i++)
        rule.saved[i] = SAVED_LOST;
    rule.saved[SAVED_RA] = -WORD;
    /* YJIT uses the frame pointer only if it is told to keep one. */
    bool has_record = registers_has(registers, ARCH_FP) && registers->values[ARCH_FP] == return_slot - WORD;
    rule.saved[SAVED_FP] = has_record ? -2 * WORD : SAVED_UNCHANGED;
    return walk_step_by_rule(walk, &rule);
}
