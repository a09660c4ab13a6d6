#include "lib/unwind/runtime/interpreter_code.h"

#include "lib/base/scope.h"

enum {
    SEARCHED_BYTES = 4096,
    BRANCH_BYTES = 6, /* x86-64's conditional jump with a 32-bit distance. gcc splits nothing on arm64. */
};

/* Bytes can look like a branch by chance, but then lead to no code that has the same frame. */
static bool shares_frame(struct rule_cache *rules, const struct module *module, uint64_t from, uint64_t to)
{
    struct rule there = rule_cache_rule(rules, module, to), here = rule_cache_rule(rules, module, from);
    return here.kind == RULE_SIMPLE && there.kind == RULE_SIMPLE && here.saved[SAVED_FP] != SAVED_UNCHANGED &&
           here.cfa_register == there.cfa_register && here.cfa_offset == there.cfa_offset &&
           memcmp(here.saved, there.saved, sizeof(here.saved)) == 0;
}

static struct code_range find_cold_part(struct rule_cache *rules, const struct module *module,
                                        struct code_range loop)
{
    uint8_t bytes[SEARCHED_BYTES];
    size_t size = elf_image_read(&module->image, loop.start, bytes,
                                 loop.size < sizeof(bytes) ? loop.size : sizeof(bytes));
    SCOPED(unwind_entry_deinit) struct unwind_entry entry = {0};
    for (size_t i = 0; i + BRANCH_BYTES <= size; i++) {
        if (bytes[i] != 0x0f || (bytes[i + 1] & 0xf0) != 0x80)
            continue;
        int32_t distance;
        memcpy(&distance, bytes + i + 2, sizeof(distance));
        uint64_t target = loop.start + i + BRANCH_BYTES + (uint64_t)distance;
        if (!code_range_holds(loop, target) && shares_frame(rules, module, loop.start + i, target) &&
            eh_frame_find(&rule_cache_module(rules, module)->index, target, &entry))
            return (struct code_range){entry.start, entry.end - entry.start};
    }
    return (struct code_range){0};
}

bool interpreter_code_mark(struct interpreter_code *code, uint64_t module, struct walk *walk)
{
    bool has_any = false;
    for (struct user_frame *frame = walk->frames; frame < walk->frames + walk->count; frame++) {
        if (!frame->module || frame->module->serial != module)
            continue;
        if (!code->has_sought_cold && ARCH_ELF_MACHINE == EM_X86_64 && module_has_file(frame->module)) {
            uint64_t failed_reads = frame->module->failed_reads;
            code->cold = find_cold_part(walk->rules, frame->module, code->loop);
            code->has_sought_cold = frame->module->failed_reads == failed_reads;
        }
        bool is_loop =
            code_range_holds(code->loop, frame->address) || code_range_holds(code->cold, frame->address);
        if (!frame->role)
            frame->role = is_loop ? ROLE_LOOP : ROLE_INTERPRETER;
        has_any = true;
    }
    return has_any;
}
