#include "lib/unwind/runtime/php/generated.h"

#include "lib/unwind/runtime/runtime.h"

enum {
    STACK_ALIGNMENT = 16,
    LOOP_PROBES = 4,
    MOST_SCRIPT_BYTES = 512,           /* Leaving a trace saves every register. */
    SMALLEST_SCRIPT_MAPPING = 4 << 20, /* PCRE maps 64 KiB at a time. */
    MOST_PATTERN_BYTES = 4096,
    PATTERN_SAVED_FP = -40, /* From its return address. */
    MOST_FRAMES_TO_LOOP = 8,
};

static bool follows_indirect_call(struct walk *walk, const struct mapping *mapping, uint64_t address)
{
    return rule_cache_code(walk->rules, mapping->module, address - mapping->bias).call == CALL_INDIRECT;
}

/* One probe might hit an epilogue. */
static struct rule find_loop_rule(struct walk *walk, const struct module *module, struct code_range loop)
{
    struct rule largest = {0};
    for (uint64_t i = 1; i <= LOOP_PROBES; i++) {
        struct rule rule =
            rule_cache_rule(walk->rules, module, loop.start + loop.size / (LOOP_PROBES + 1) * i);
        if (rule.kind == RULE_SIMPLE && rule.cfa_offset > largest.cfa_offset)
            largest = rule;
    }
    return largest;
}

static bool leave_script(struct walk *walk, const struct php_engine *engine, const struct mapping *mapping,
                         struct registers *caller)
{
    struct rule rule = find_loop_rule(walk, mapping->module, engine->code.loop);
    for (int extra = 0; rule.kind == RULE_SIMPLE && extra <= MOST_SCRIPT_BYTES;
         extra += STACK_ALIGNMENT / 2) {
        struct walk trial = *walk;
        trial.registers.values[ARCH_SP] += (uint64_t)extra;
        if (walk_step_by_rule(&trial, &rule) != STEP_DONE)
            return false;
        *caller = trial.registers;
        for (size_t i = 0; i < PHP_LOOP_CALLERS; i++)
            if (code_range_holds(engine->loop_callers[i], caller->pc - mapping->bias) &&
                follows_indirect_call(walk, mapping, caller->pc))
                return true;
    }
    return false;
}

/* A stale return address would have to lead, by unwind entries alone, into a live frame of PHP code. */
static bool leads_to_script(const struct walk *walk, const struct php_engine *engine,
                            const struct module *module, const struct registers *registers)
{
    struct user_frame frames[MOST_FRAMES_TO_LOOP];
    struct walk trial = *walk;
    trial.registers = *registers;
    trial.interrupted = false;
    trial.runtimes = NULL;
    trial.frames = frames;
    trial.count = 0;
    trial.capacity = ARRAY_LENGTH(frames);
    walk_run(&trial);
    for (size_t i = 1; i < trial.count; i++)
        if (frames[i - 1].module == module &&
            (frames[i].is_generated ||
             (frames[i].module == module && (code_range_holds(engine->code.loop, frames[i].address) ||
                                             code_range_holds(engine->code.cold, frames[i].address)))))
            return true;
    return false;
}

static bool leave_pattern(struct walk *walk, const struct php_engine *engine, const struct module *module,
                          const struct mapping *pcre, struct registers *caller)
{
    uint64_t first = walk->registers.values[ARCH_SP], word;
    for (uint64_t slot = first;
         slot - first < MOST_PATTERN_BYTES && stack_copy_read(&walk->stack, slot, &word);
         slot += sizeof(word)) {
        if (word <= pcre->start || word >= pcre->end || !follows_indirect_call(walk, pcre, word))
            continue;
        *caller = (struct registers){.pc = word};
        registers_set(caller, ARCH_SP, slot + sizeof(word));
        if (stack_copy_read(&walk->stack, slot + (uint64_t)PATTERN_SAVED_FP, &word))
            registers_set(caller, ARCH_FP, word);
        if (leads_to_script(walk, engine, module, caller))
            return true;
    }
    return false;
}

static const struct mapping *find_pcre(const struct address_space *space)
{
    vector_for_each (mapping, &space->mappings)
        if (!mapping->is_unmapped && module_has_file(mapping->module) &&
            runtime_file_is(mapping->module, "libpcre2-8*"))
            return mapping;
    return NULL;
}

enum php_generated php_generated_examine(struct php_generated_code *code, struct walk *walk)
{
    const struct php_engine *engine = code->engine;
    const struct mapping *mapping = address_space_find(walk->space, engine->code.loop.start + code->bias);
    if (!mapping || !module_has_file(mapping->module))
        return PHP_GENERATED_OTHER;
    const struct mapping *pcre = walk->mapping->start == code->script_mapping ? NULL : find_pcre(walk->space);
    if (pcre && leave_pattern(walk, engine, mapping->module, pcre, &code->caller))
        return PHP_GENERATED_PATTERN;
    if (!leave_script(walk, engine, mapping, &code->caller))
        return PHP_GENERATED_OTHER;
    if (walk->mapping->end - walk->mapping->start >= SMALLEST_SCRIPT_MAPPING)
        code->script_mapping = walk->mapping->start;
    return PHP_GENERATED_SCRIPT;
}
