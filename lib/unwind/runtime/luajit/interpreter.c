#include "lib/unwind/runtime/luajit/interpreter.h"

#include "lib/base/scope.h"
#include "lib/unwind/runtime/luajit/c_frame.h"

enum {
    SMALLEST_INTERPRETER = 8 << 10,
    LARGEST_INTERPRETER = 64 << 10,
    MAX_LARGE_FUNCTIONS = 1024,
    LARGEST_STATE = 32 << 10,
    REGISTRY_BEFORE_RUNNING = 96,
};

/* In these, each question mark is a byte of a 32-bit operand. */
#define SAVE_REGISTERS "\x55\x53\x41\x57\x41\x56\x48\x83\xec\x28"
#define FIND_DISPATCH "\x4c\x8b\x75\x10\x49\x81\xc6????"
#define RESUME_INTERPRETING "\x49\x89\xae????\x41\xc7\x86????\xff\xff\xff\xff"
#define ENTER_TRACE "\x49\x8b\x8e????\x48\x8b\x04\xc1\x48\x8b\x40\x58\x48\x8b\x6c\x24\x10\x49\x89\x96????"
#define LOAD_CONSTANTS "\x4d\x8b\x7f\x20\x4d\x8b\x7f\xb8"

bool lua_interpreter_has_rule(const struct rule *rule)
{
    struct rule own = lua_c_frame_rule(0);
    return rule->cfa_offset == own.cfa_offset && rule->kind == RULE_SIMPLE &&
           memcmp(rule->saved, own.saved, sizeof(own.saved)) == 0;
}

static bool find_code(const uint8_t *code, size_t size, const char *pattern, int32_t operands[2])
{
    size_t length = strlen(pattern);
    for (size_t start = 0; start + length <= size; start++) {
        size_t matched = 0, found = 0;
        while (matched < length) {
            if (pattern[matched] == '?') {
                memcpy(&operands[found++], code + start + matched, sizeof(*operands));
                matched += sizeof(*operands);
            } else if ((uint8_t)pattern[matched] == code[start + matched]) {
                matched++;
            } else {
                break;
            }
        }
        if (matched == length)
            return true;
    }
    return false;
}

/* The patterns also fix the layout of closures, prototypes, traces and coroutines. */
static bool read_layout(const uint8_t *code, size_t size, struct lua_interpreter *interpreter)
{
    int32_t dispatch[2], resume[2], trace[2];
    if (!find_code(code, size, LOAD_CONSTANTS, dispatch) || !find_code(code, size, FIND_DISPATCH, dispatch) ||
        !find_code(code, size, RESUME_INTERPRETING, resume) || !find_code(code, size, ENTER_TRACE, trace))
        return false;
    struct lua_layout *layout = &interpreter->layout;
    layout->dispatch = (uint32_t)dispatch[0];
    layout->running_coroutine = layout->dispatch + (uint32_t)resume[0];
    layout->state = layout->dispatch + (uint32_t)resume[1];
    layout->traces = layout->dispatch + (uint32_t)trace[0];
    layout->trace_base = layout->dispatch + (uint32_t)trace[1];
    layout->main_coroutine = layout->state + sizeof(uint64_t);
    interpreter->registry = layout->running_coroutine - REGISTRY_BEFORE_RUNNING;
    return layout->state < interpreter->registry && interpreter->registry < layout->trace_base &&
           layout->trace_base < layout->traces && layout->traces < layout->dispatch &&
           layout->dispatch < LARGEST_STATE;
}

uint64_t lua_interpreter_search(struct rule_cache *rules, const struct module *module)
{
    const struct eh_frame *index = &rule_cache_module(rules, module)->index;
    for (size_t i = 1, tried = 0; i < index->rows.count && tried < MAX_LARGE_FUNCTIONS; i++) {
        int64_t start = index->rows.items[i - 1].start, size = index->rows.items[i].start - start;
        if (size < SMALLEST_INTERPRETER || size > LARGEST_INTERPRETER)
            continue;
        tried++;
        uint64_t address = index->base + (uint64_t)start + SMALLEST_INTERPRETER / 2;
        struct rule rule = rule_cache_rule(rules, module, address);
        if (lua_interpreter_has_rule(&rule))
            return address;
    }
    return 0;
}

struct lua_interpreter lua_interpreter_examine(struct rule_cache *rules, const struct module *module,
                                               uint64_t address)
{
    struct lua_interpreter interpreter = {.module = module->serial};
    SCOPED(unwind_entry_deinit) struct unwind_entry entry = {0};
    if (!module_is_intact(module) ||
        !eh_frame_find(&rule_cache_module(rules, module)->index, address, &entry))
        return interpreter;
    interpreter.start = entry.start;
    interpreter.size = entry.end - entry.start;
    if (interpreter.size < SMALLEST_INTERPRETER || interpreter.size > LARGEST_INTERPRETER)
        return interpreter;
    SCOPED_FREE uint8_t *code = memory_allocate(1, interpreter.size);
    size_t size = elf_image_read(&module->image, entry.start, code, interpreter.size);
    interpreter.is_luajit = memmem(code, size, SAVE_REGISTERS, strlen(SAVE_REGISTERS));
    interpreter.is_supported = interpreter.is_luajit && read_layout(code, size, &interpreter);
    return interpreter;
}
