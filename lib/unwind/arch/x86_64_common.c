/*
 * Following compiled code takes hundreds of instructions for each new address, and nearly all are of a few
 * simple forms. Measuring those here is many times faster than a full decoder, whose tables are cold.
 * Anything that names the stack pointer as an operand is left to that.
 */
#include "lib/unwind/arch/instruction.h"

#if defined(__x86_64__)

enum {
    KNOWN = 1,
    MODRM = 2 | KNOWN,
    GROUP = 4 | MODRM, /* The register field is part of the opcode. */
    BYTE = 8 | KNOWN,  /* The size of its constant. */
    LONG = 16 | KNOWN,
    RELATIVE = 32,

    ESCAPE = 0x0f,
    ESCAPED = 0x100,
    NARROW_PREFIX = 0x66,
    REX_B = 1,
    REX_R = 4,
    REX_W = 8,
    BOTH_REGISTERS = 3,
    RSP = 4, /* In the operand field of a memory access, it means that a SIB byte follows. */
    NO_BASE = 5,
};

#define ARITHMETIC(first) [(first)...(first) + 3] = MODRM, [(first) + 4] = BYTE, [(first) + 5] = LONG

// clang-format off
static const uint8_t forms[2 * ESCAPED] = {
    ARITHMETIC(0x00), ARITHMETIC(0x08), ARITHMETIC(0x10), ARITHMETIC(0x18),
    ARITHMETIC(0x20), ARITHMETIC(0x28), ARITHMETIC(0x30), ARITHMETIC(0x38),
    [0x63] = MODRM,                                                       /* movsxd */
    [0x69] = MODRM | LONG, [0x6b] = MODRM | BYTE,                         /* imul */
    [0x70 ... 0x7f] = RELATIVE | BYTE,                                    /* jcc */
    [0x80] = GROUP | BYTE, [0x81] = GROUP | LONG, [0x83] = GROUP | BYTE,  /* arithmetic */
    [0x84 ... 0x8b] = MODRM, [0x8d] = MODRM,                              /* test, xchg, mov, lea */
    [0x90] = KNOWN, [0x98 ... 0x99] = KNOWN,                              /* nop, sign extensions */
    [0xa8] = BYTE, [0xa9] = LONG,                                         /* test */
    [0xb8 ... 0xbf] = LONG,                                               /* mov */
    [0xc1] = GROUP | BYTE, [0xd1] = GROUP, [0xd3] = GROUP,                /* shifts */
    [0xc6] = GROUP | BYTE, [0xc7] = GROUP | LONG,                         /* mov */
    [0xe8 ... 0xe9] = RELATIVE | LONG, [0xeb] = RELATIVE | BYTE,          /* call, jmp */
    [0xf6] = GROUP | BYTE, [0xf7] = GROUP | LONG,                         /* test */
    [0xff] = GROUP,                                                       /* inc, dec */
    [ESCAPED + 0x0d] = GROUP, [ESCAPED + 0x18] = GROUP,                   /* prefetch */
    [ESCAPED + 0x1f] = GROUP,                                             /* nop */
    [ESCAPED + 0x40 ... ESCAPED + 0x4f] = MODRM,                          /* cmov */
    [ESCAPED + 0x80 ... ESCAPED + 0x8f] = RELATIVE | LONG,                /* jcc */
    [ESCAPED + 0x90 ... ESCAPED + 0x9f] = GROUP,                          /* setcc */
    [ESCAPED + 0xaf] = MODRM,                                             /* imul */
    [ESCAPED + 0xb6 ... ESCAPED + 0xb7] = MODRM,                          /* movzx */
    [ESCAPED + 0xbe ... ESCAPED + 0xbf] = MODRM,                          /* movsx */
};
// clang-format on

/* For some opcodes, the table holds only with these operands. */
static bool has_usual_operands(unsigned opcode, unsigned mode, unsigned field)
{
    switch (opcode) {
    case 0xc6:
    case 0xc7:
    case 0xf6:
    case 0xf7:
        return field == 0;
    case 0xff:
        return field <= 1;
    case 0x8d:
    case ESCAPED + 0x0d:
    case ESCAPED + 0x18:
        return mode != BOTH_REGISTERS;
    default:
        return true;
    }
}

/* The size of the ModRM byte at @code, with its SIB byte and displacement. */
static unsigned operand_bytes(const uint8_t *code)
{
    unsigned mode = code[0] >> 6, has_sib = (code[0] & 7) == RSP, base = code[has_sib] & 7;
    if (mode == BOTH_REGISTERS)
        return 1;
    return 1 + has_sib + (mode == 1 ? 1 : mode == 2 || base == NO_BASE ? 4 : 0);
}

struct instruction instruction_decode_common(const uint8_t *code, uint64_t address)
{
    struct instruction instruction = {0}, other = {0};
    bool is_narrow = code[0] == NARROW_PREFIX;
    unsigned size = is_narrow, rex = code[size] >> 4 == 4 ? code[size++] : 0, opcode = code[size++];
    if (opcode == ESCAPE)
        opcode = ESCAPED + code[size++];
    unsigned form = forms[opcode];
    bool is_long = (form & LONG) == LONG;
    if (!form || (is_narrow && (is_long || form & RELATIVE)))
        return other;
    if ((form & MODRM) == MODRM) {
        unsigned mode = code[size] >> 6, field = code[size] >> 3 & 7, operand = code[size] & 7;
        if (((form & GROUP) != GROUP && field == RSP && !(rex & REX_R)) ||
            (mode == BOTH_REGISTERS && operand == RSP && !(rex & REX_B)) ||
            !has_usual_operands(opcode, mode, field))
            return other;
        if (opcode == 0x85 && !field && mode != BOTH_REGISTERS)
            instruction.kind = INSTRUCTION_POLL;
        size += operand_bytes(code + size);
    }
    unsigned constant_bytes = (form & BYTE) == BYTE                     ? 1
                              : !is_long                                ? 0
                              : opcode >> 3 == 0xb8 >> 3 && rex & REX_W ? 8
                                                                        : 4;
    instruction.size = size + constant_bytes;
    if (form & RELATIVE) {
        int32_t distance = (int8_t)code[size]; // NOLINT(*-signed-char-misuse, cert-str34-c)
        if (is_long)
            memcpy(&distance, code + size, sizeof(distance));
        instruction.target = address + instruction.size + (uint64_t)distance;
        instruction.kind = opcode == 0xe8                     ? INSTRUCTION_CALL
                           : opcode == 0xe9 || opcode == 0xeb ? INSTRUCTION_JUMP
                                                              : INSTRUCTION_BRANCH;
    }
    return instruction;
}

#endif
