/* What one instruction does to the flow of control and to the stack pointer. */
#pragma once

#include "lib/unwind/arch/arch.h"

enum {
    INSTRUCTION_MAX_BYTES = 15
};

enum instruction_kind {
    INSTRUCTION_PLAIN,
    INSTRUCTION_POLL, /* It has the form of a Java loop's safepoint. */
    INSTRUCTION_CALL,
    INSTRUCTION_BRANCH, /* To its target, or on. */
    INSTRUCTION_JUMP,
    INSTRUCTION_RETURN,
    INSTRUCTION_HALT,
    INSTRUCTION_PUSH,       /* Of its register. */
    INSTRUCTION_SAVE_STACK, /* Copies the stack pointer to its register. */
    INSTRUCTION_POP_STACK,  /* Takes the stack pointer from the top of the stack. */
    INSTRUCTION_SET_STACK,  /* Sets it in some other way that its @popped cannot tell. */
    INSTRUCTION_UNKNOWN,    /* Invalid, with no size, or a jump to a computed address. */
};

struct instruction {
    enum instruction_kind kind;
    unsigned size;
    unsigned register_number;
    int32_t popped;  /* What it adds to the stack pointer. */
    uint64_t target; /* Only of a direct call, a branch or a jump. */
};

/* Decodes the first of the @size bytes of @code, which are from @address. */
struct instruction instruction_decode(const uint8_t *code, size_t size, uint64_t address);

/* Its two halves. The first reads INSTRUCTION_MAX_BYTES, and gives no size for all but the commonest forms.
 */
struct instruction instruction_decode_common(const uint8_t *code, uint64_t address);
struct instruction instruction_decode_any(const uint8_t *code, size_t size, uint64_t address);
