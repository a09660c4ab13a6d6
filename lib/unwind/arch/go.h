/* What the Go walker needs to know about a processor. Addresses are ELF addresses unless said otherwise. */
#pragma once

#include "lib/unwind/arch/arch.h"
#include "lib/unwind/stack_copy.h"

enum {
    ARCH_GO_CALL_BYTES = 5,
    ARCH_GO_FUNCTION_ALIGNMENT = 16,
};

/* A piece of code, being searched from @offset on. */
struct code_scan {
    uint64_t address;
    const uint8_t *bytes;
    size_t size, offset;
};

/* Each finds the next bytes that look like its instruction, and leaves @offset just after their first. */
bool arch_go_next_call(struct code_scan *scan, uint64_t *return_address, uint64_t *callee);
bool arch_go_next_load(struct code_scan *scan, uint64_t *variable);

/* If the function in @scan ends by jumping to another, returns that. Otherwise 0. */
uint64_t arch_go_tail_jump(const struct code_scan *scan);

/* If @scan starts with a PLT stub, returns the slot that it jumps through. Otherwise 0. */
uint64_t arch_go_plt_slot(const struct code_scan *scan);

/* Where runtime.asmcgocall, in @scan, keeps the goroutine's depth and then its address, from the stack
 * pointer. */
uint64_t arch_go_saved_goroutine(const struct code_scan *scan);

/* Whether crosscall2, in @scan, makes a frame record of its own below the one that the assembler gave it. */
bool arch_go_makes_two_records(const struct code_scan *scan);

/* Reads the pc, stack pointer and frame pointer from the ucontext at the run-time address @context. */
bool arch_go_signal_context(const struct stack_copy *stack, uint64_t context, struct registers *registers);
