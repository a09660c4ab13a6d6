#include "lib/unwind/arch/go.h"

#if defined(__x86_64__)

#include <ucontext.h>

#define LOAD_RAX "\x48\x8b\x05"
#define JUMP_THROUGH "\xff\x25"
#define SAVE_RDI_AT_48 "\x48\x89\x7c\x24\x30"
#define PUSH_RECORD "\x55\x48\x89\xe5"
#define POINT_RBP_AT_40 "\x48\x8d\x6c\x24\x28"

/* Finds @opcode and the 32-bit distance after it, which counts from the instruction's @end. */
static bool next_relative(struct code_scan *scan, const char *opcode, uint64_t *end, uint64_t *target)
{
    int32_t distance;
    size_t length = strlen(opcode);
    if (scan->offset + length + sizeof(distance) > scan->size)
        return false;
    const uint8_t *found =
        memmem(scan->bytes + scan->offset, scan->size - scan->offset - sizeof(distance), opcode, length);
    if (!found)
        return false;
    memcpy(&distance, found + length, sizeof(distance));
    *end = scan->address + (uint64_t)(found - scan->bytes) + length + sizeof(distance);
    *target = *end + (uint64_t)distance;
    scan->offset = (size_t)(found - scan->bytes) + 1;
    return true;
}

bool arch_go_next_call(struct code_scan *scan, uint64_t *return_address, uint64_t *callee)
{
    return next_relative(scan, "\xe8", return_address, callee);
}

bool arch_go_next_load(struct code_scan *scan, uint64_t *variable)
{
    return next_relative(scan, LOAD_RAX, &(uint64_t){0}, variable);
}

uint64_t arch_go_tail_jump(const struct code_scan *scan)
{
    struct code_scan last = *scan;
    uint64_t end, target;
    if (scan->size >= ARCH_GO_CALL_BYTES) {
        last.offset = scan->size - ARCH_GO_CALL_BYTES;
        if (next_relative(&last, "\xe9", &end, &target))
            return target - scan->address < scan->size ? 0 : target;
    }
    if (scan->size < 2 || scan->bytes[scan->size - 2] != 0xeb)
        return 0;
    target = scan->address + scan->size + (uint64_t)(int8_t)scan->bytes[scan->size - 1];
    return target - scan->address < scan->size ? 0 : target;
}

uint64_t arch_go_plt_slot(const struct code_scan *scan)
{
    struct code_window code = {0};
    struct code_scan stub = *scan;
    uint64_t end, slot;
    memcpy(code.after, scan->bytes, scan->size < sizeof(code.after) ? scan->size : sizeof(code.after));
    return arch_is_plt_stub(&code) && next_relative(&stub, JUMP_THROUGH, &end, &slot) ? slot : 0;
}

/* Older versions leave room below them for the Windows calling convention. */
uint64_t arch_go_saved_goroutine(const struct code_scan *scan)
{
    return memmem(scan->bytes, scan->size, SAVE_RDI_AT_48, strlen(SAVE_RDI_AT_48)) ? 40 : 0;
}

bool arch_go_makes_two_records(const struct code_scan *scan)
{
    return memmem(scan->bytes, scan->size, PUSH_RECORD, strlen(PUSH_RECORD)) == scan->bytes &&
           memmem(scan->bytes, scan->size, POINT_RBP_AT_40, strlen(POINT_RBP_AT_40));
}

bool arch_go_signal_context(const struct stack_copy *stack, uint64_t context, struct registers *registers)
{
    uint64_t saved = context + offsetof(ucontext_t, uc_mcontext.gregs);
    *registers = (struct registers){.known = 1 << ARCH_SP | 1 << ARCH_FP};
    return stack_copy_read(stack, saved + REG_RIP * sizeof(greg_t), &registers->pc) &&
           stack_copy_read(stack, saved + REG_RSP * sizeof(greg_t), &registers->values[ARCH_SP]) &&
           stack_copy_read(stack, saved + REG_RBP * sizeof(greg_t), &registers->values[ARCH_FP]);
}

#endif
