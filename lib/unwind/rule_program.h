/*
 * A rule that is more than an offset from one register is a program: one DWARF expression for the CFA,
 * and one for each register that it restores. Any user can write one, so programs are short and cannot
 * branch. libunwind must not run them: it takes register numbers on trust, and follows loops.
 */
#pragma once

#include "lib/unwind/rule.h"

enum {
    MAX_RULE_OPERATIONS = 96
};

struct rule_operation {
    uint64_t operand;
    uint8_t code;            /* DW_OP_* */
    uint8_t register_number; /* Of DW_OP_bregx and DW_OP_regx, which stand for their short forms too. */
};

struct rule_expression {
    uint8_t first, count;
};

struct rule_program {
    struct rule_expression cfa, registers[ARCH_REGISTER_COUNT]; /* An empty one fails. */
    uint8_t count;
    struct rule_operation operations[MAX_RULE_OPERATIONS];
};

/* As rule_from_entry(). A rule that cannot be read, or is too long, gives a program that always fails. */
void rule_program_from_entry(const struct unwind_entry *entry, uint64_t address,
                             struct rule_program *program);

/* Turns @registers into the caller's. They are left alone unless it returns STEP_DONE. */
enum step_result rule_program_run(const struct rule_program *program, const struct stack_copy *stack,
                                  struct registers *registers);
