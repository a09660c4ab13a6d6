#include "lib/unwind/runtime/luajit/c_frame.h"

#include "lib/unwind/runtime/luajit/bpf/types.h"

enum {
    ALIGNMENT = 16,
    PREVIOUS_FLAGS = 3,
    MAX_RESULTS = 8192,
    MAX_LUA_STACK_BYTES = 1 << 20,
    MAX_NATIVE_STACK_BYTES = 64 << 20,
    LOWEST_ADDRESS = 1 << 16,
};

#define FROM_CFA(field) ((int)offsetof(struct lua_c_frame, field) - (int)sizeof(struct lua_c_frame))

struct rule lua_c_frame_rule(uint64_t distance)
{
    /* Only traces use r12 and r13, so only the way into a trace saves them. */
    int16_t r12 = distance ? FROM_CFA(scratch) : SAVED_UNCHANGED;
    int16_t r13 = distance ? FROM_CFA(scratch) - (int)sizeof(uint64_t) : SAVED_UNCHANGED;
    return (struct rule){
        .cfa_offset = (int32_t)(distance + sizeof(struct lua_c_frame)),
        .cfa_register = ARCH_SP,
        .kind = RULE_SIMPLE,
        .saved = {FROM_CFA(return_address), FROM_CFA(rbp), FROM_CFA(rbx), r12, r13, FROM_CFA(r14),
                  FROM_CFA(r15)},
    };
}

static bool follows_call(struct walk *walk, uint64_t address)
{
    const struct mapping *mapping = address_space_find(walk->space, address - 1);
    if (!mapping || !module_has_file(mapping->module))
        return mapping && mapping->module;
    return rule_cache_code(walk->rules, mapping->module, address - mapping->bias).call != CALL_NONE;
}

static bool read_c_frame(struct walk *walk, uint64_t address, struct lua_c_frame *frame)
{
    const struct stack_copy *stack = &walk->stack;
    if (address % ALIGNMENT || stack->size < sizeof(*frame) ||
        address - stack->address > stack->size - sizeof(*frame))
        return false;
    memcpy(frame, stack->bytes + (address - stack->address), sizeof(*frame));
    uint64_t previous = frame->previous & ~(uint64_t)PREVIOUS_FLAGS;
    bool is_chained =
        previous % ALIGNMENT == 0 && previous > address && previous - address < MAX_NATIVE_STACK_BYTES;
    return (is_chained || !frame->previous) && frame->result_count < MAX_RESULTS &&
           frame->result_count > -MAX_LUA_STACK_BYTES && frame->coroutine >= LOWEST_ADDRESS &&
           frame->coroutine == lua_value_address(frame->coroutine) &&
           frame->coroutine % sizeof(uint64_t) == 0 && follows_call(walk, frame->return_address);
}

bool lua_c_frame_fits(struct walk *walk, uint64_t address)
{
    return read_c_frame(walk, address, &(struct lua_c_frame){0});
}

bool lua_c_frame_runs_below(struct walk *walk, uint64_t address, uint64_t bytes)
{
    uint64_t stack_pointer = walk->registers.values[ARCH_SP];
    for (uint64_t distance = -stack_pointer % ALIGNMENT; distance <= LUA_C_FRAME_REACH;
         distance += ALIGNMENT) {
        struct lua_c_frame frame;
        if (read_c_frame(walk, stack_pointer + distance, &frame) && address - frame.coroutine <= bytes)
            return true;
    }
    return false;
}

/* Spill slots may hold what looks like a frame. A coroutine is soon freed, but its callers are few. */
static bool is_real(struct walk *walk, struct lua_callers *callers, const struct lua_c_frame *frame)
{
    for (size_t i = 0; i < LUA_KNOWN_CALLERS; i++)
        if (callers->addresses[i] == frame->return_address)
            return true;
    struct lua_coroutine coroutine;
    if (!target_memory_read(walk->memory, frame->coroutine, &coroutine, sizeof(coroutine)))
        return !target_memory_read(walk->memory, walk->stack.address, &coroutine, 1);
    if (coroutine.type != LUA_THREAD)
        return false;
    callers->addresses[callers->count++ % LUA_KNOWN_CALLERS] = frame->return_address;
    return true;
}

uint64_t lua_c_frame_search(struct walk *walk, struct lua_callers *callers)
{
    uint64_t stack_pointer = walk->registers.values[ARCH_SP];
    for (uint64_t distance = ALIGNMENT - stack_pointer % ALIGNMENT; distance <= LUA_C_FRAME_REACH;
         distance += ALIGNMENT) {
        struct lua_c_frame frame;
        if (read_c_frame(walk, stack_pointer + distance, &frame) && frame.result_count >= 0 &&
            is_real(walk, callers, &frame))
            return stack_pointer + distance;
    }
    return 0;
}
