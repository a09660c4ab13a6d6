#include "lib/unwind/arch/arch.h"

#if defined(__x86_64__)

#include <string.h>

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define MOVE_RSP_TO_RBP "\x48\x89\xe5"
#define STARTS_WITH(code, bytes) (memcmp(code, bytes, sizeof(bytes) - 1) == 0)

void arch_load_registers(struct registers *registers, const uint64_t *perf_registers)
{
    /* perf's order is rax, rbx, rcx, rdx, rsi, rdi, rbp, rsp, rip, r8 and up. */
    static const uint8_t dwarf_numbers[ARCH_REGISTER_COUNT] = {0, 3, 2,  1,  4,  5,  6,  7, 16,
                                                               8, 9, 10, 11, 12, 13, 14, 15};
    registers->known = 0;
    for (size_t i = 0; i < ARCH_REGISTER_COUNT; i++)
        registers_set(registers, dwarf_numbers[i], perf_registers[i]);
    registers->pc = registers->values[ARCH_RA];
}

uint64_t arch_return_address(uint64_t saved)
{
    return saved;
}

/* jmp *GOT(%rip), after any of endbr64, mold's mov $INDEX,%r11d and the bnd prefix. */
bool arch_is_plt_stub(const struct code_window *code)
{
    const uint8_t *next = code->after;
    if (STARTS_WITH(next, ENDBR64))
        next += 4;
    if (STARTS_WITH(next, "\x41\xbb"))
        next += 6;
    if (*next == 0xf2)
        next++;
    return STARTS_WITH(next, "\xff\x25");
}

/* glibc ends the unwind entries of clone and clone3 before the system call, since the child has no caller. */
static bool is_after_clone(const struct code_window *code)
{
    return STARTS_WITH(code->before + ARCH_CODE_BEFORE - 2, "\x0f\x05") &&
           (STARTS_WITH(code->after, "\x48\x85\xc0\x7c") || STARTS_WITH(code->after, "\x85\xc0\x7c"));
}

int arch_frameless_depth(const struct code_window *code)
{
    const uint8_t *next = code->after;
    if (STARTS_WITH(next, MOVE_RSP_TO_RBP) && code->before[ARCH_CODE_BEFORE - 1] == 0x55)
        return 16;
    bool at_entry = STARTS_WITH(next, ENDBR64) || STARTS_WITH(next, "\x55" MOVE_RSP_TO_RBP);
    return at_entry || *next == 0xc3 || arch_is_plt_stub(code) || is_after_clone(code) ? 8 : -1;
}

static size_t indirect_call_length(const uint8_t *code)
{
    unsigned mode = code[1] >> 6, operation = code[1] >> 3 & 7, base = code[1] & 7;
    if (code[0] != 0xff || operation != 2)
        return 0;
    if (mode == 3)
        return 2;
    bool has_index = base == 4, is_absolute = mode == 0 && (has_index ? code[2] & 7 : base) == 5;
    return 2 + has_index + (mode == 1 ? 1 : mode == 2 || is_absolute ? 4 : 0);
}

enum call_kind arch_call_before(const struct code_window *code, int64_t *distance)
{
    uint8_t bytes[ARCH_CODE_BEFORE + 1] = {0};
    memcpy(bytes, code->before, ARCH_CODE_BEFORE);
    const uint8_t *end = bytes + ARCH_CODE_BEFORE;
    if (end[-5] == 0xe8) {
        int32_t relative;
        memcpy(&relative, end - 4, sizeof(relative));
        *distance = relative;
        return CALL_DIRECT;
    }
    for (size_t length = 2; length <= 7; length++)
        if (indirect_call_length(end - length) == length)
            return CALL_INDIRECT;
    return CALL_NONE;
}

bool arch_sets_frame_pointer(const uint8_t *code, size_t size)
{
    return memmem(code, size, MOVE_RSP_TO_RBP, strlen(MOVE_RSP_TO_RBP)) != NULL;
}

#endif
