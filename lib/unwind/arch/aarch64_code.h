/*
 * Reads arm64 machine code. The vDSO, PLTs and most assembly have no unwind entries there, and frame
 * pointers cannot stand in: a leaf keeps its caller only in the link register. But instructions are of
 * one size, so the way from an address to its function's return can be followed, and shows the frame.
 *
 * It is built on every processor, so that its tests run everywhere.
 */
#pragma once

#include "lib/elf/image.h"

enum {
    AARCH64_FP = 29,
    AARCH64_LR = 30,
    AARCH64_SP = 31,
    AARCH64_INSTRUCTION_BYTES = 4,

    AARCH64_SLOT_IN_REGISTER = 0,
    AARCH64_SLOT_LOST = 1,
};

struct aarch64_frame {
    uint8_t cfa_register;
    int32_t cfa_offset;
    int32_t return_slot, frame_pointer_slot; /* From the CFA. Only the frame pointer may be lost. */
};

/* Describes the frame as it is before the instruction at the ELF @address, if a way leads to a return. */
bool aarch64_follow_to_return(const struct elf_image *image, uint64_t address, struct aarch64_frame *frame);

static inline uint32_t aarch64_instruction(const uint8_t *code)
{
    uint32_t instruction;
    memcpy(&instruction, code, sizeof(instruction));
    return instruction;
}

static inline uint32_t aarch64_bits(uint32_t instruction, unsigned lowest, unsigned count)
{
    return instruction >> lowest & ((1U << count) - 1);
}

static inline int32_t aarch64_signed_bits(uint32_t instruction, unsigned lowest, unsigned count)
{
    return (int32_t)(instruction << (32 - lowest - count)) >> (32 - count);
}

/* bl */
static inline bool aarch64_is_direct_call(uint32_t instruction)
{
    return (instruction & 0xfc000000) == 0x94000000;
}

/* blr, with or without authentication. */
static inline bool aarch64_is_indirect_call(uint32_t instruction)
{
    return (instruction & 0xfefff000) == 0xd63f0000;
}
