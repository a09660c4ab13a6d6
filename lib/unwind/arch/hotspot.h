/* HotSpot's conventions on this processor, and what its machine code shows about a frame. */
#pragma once

#include "lib/unwind/arch/arch.h"

enum {
    /* The interpreter's registers. On the way into a method, the sender's stack pointer is in one. */
    HOTSPOT_RETURN_REGISTER = 0,
    HOTSPOT_METHOD_REGISTER = 3,
    HOTSPOT_SENDER_REGISTER = 13,
    HOTSPOT_BYTECODE_REGISTER = 13,

    /* Words of an interpreted frame, from its frame pointer. */
    HOTSPOT_SENDER_SLOT = -1,
    HOTSPOT_METHOD_SLOT = -3,
    HOTSPOT_BYTECODE_SLOT = -8,

    HOTSPOT_CALL_BYTES = 13,
};

/* How much of its frame the code has at one instruction. */
enum hotspot_frame {
    HOTSPOT_FRAME_BUILT,
    HOTSPOT_FRAME_RECORD_ONLY, /* The caller's frame pointer is on top, and then the return address. */
    HOTSPOT_FRAME_ENTERING,    /* None yet, in the interpreter. The return address may be in its register. */
    HOTSPOT_FRAME_ABSENT,      /* The return address is on top. */
    HOTSPOT_FRAME_UNSAVED,     /* All its room, but the caller's frame pointer is still in the register. */
    HOTSPOT_FRAME_LEAVING,     /* This and all higher values are for hotspot_leave_interpreter(). */
};

/* @code has ARCH_CODE_AFTER bytes, or 1024 in a compiled method, whose prologue has @prologue_left to go. */
enum hotspot_frame hotspot_compiled_frame(const uint8_t *code, size_t prologue_left, uint32_t frame_bytes);
enum hotspot_frame hotspot_interpreter_frame(const uint8_t *code);
enum hotspot_frame hotspot_stub_frame(const uint8_t *code);

/* Gives ENTERING in the last stretch before the interpreter, where the sender's register is set. */
enum hotspot_frame hotspot_adapter_frame(const uint8_t *code, size_t size);

/* Corrects the caller's @pc and @stack_pointer, which assume that the return address is on top. */
void hotspot_leave_interpreter(enum hotspot_frame frame, const struct registers *registers, uint64_t *pc,
                               uint64_t *stack_pointer);

/* The offset of the instruction that saves the frame pointer, in a method entry. Or else @size. */
size_t hotspot_find_interpreter_prologue(const uint8_t *code, size_t size);

/* Whether a compiled method's epilogue lies in @code. */
bool hotspot_has_return(const uint8_t *code, size_t size);

/* Whether @code, the HOTSPOT_CALL_BYTES before @pc, ends in a call. Sets @callee if that is known. */
bool hotspot_call_before(const uint8_t *code, uint64_t pc, uint64_t *callee);
