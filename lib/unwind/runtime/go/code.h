/* What a Go binary's file says about its code. Addresses are ELF addresses. */
#pragma once

#include "lib/elf/go_table.h"
#include "lib/unwind/arch/go.h"

enum go_role {
    GO_FOREIGN, /* Not Go code. */
    GO_ORDINARY,
    GO_OUTERMOST,
    GO_SWITCHES_STACK,
    GO_CALLS_C,       /* It switches stacks too. */
    GO_CALLED_FROM_C, /* It has one frame on the thread's stack and one on the goroutine's. */
    GO_SUSPENDED,     /* It stands on a goroutine's stack for the function that switched away. */
    GO_INJECTED,      /* A signal handler faked a call to it, from any instruction. */
    GO_SIGNAL_HANDLER,
    GO_SIGNAL_RETURN,
};

struct go_facts {
    uint64_t start; /* Of the function. */
    int32_t depth;  /* Of the stack pointer below the return address. A frame record fills the top word. */
    uint8_t role;   /* enum go_role */

    bool has_false_record; /* In the chain, the entry before its return address is a saved register. */
};

struct go_facts go_code_facts(const struct go_table *table, uint64_t address);

/* Reads the code from @start to @end, or a good part of it. The caller frees the result, which @scan uses. */
void *go_code_read(const struct elf_image *image, uint64_t start, uint64_t end, struct code_scan *scan);

/*
 * Returns an address for the frame of the function at @caller while it calls @callee: one inside the call,
 * or the function's start if it has several, which may be on different lines. It is 0 if there is none.
 */
uint64_t go_code_find_call(const struct go_table *table, uint64_t caller, uint64_t callee);

/* The start of the function that the closure at @address was written in, or 0. */
uint64_t go_code_closure_parent(const struct go_table *table, uint64_t address);
