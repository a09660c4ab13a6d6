/*
 * What a file that holds Ruby's VM tells of it. From 3.3 on, nothing that a profiler needs is exported, so
 * it is found in the code of functions that are.
 */
#pragma once

#include "lib/elf/exports.h"
#include "lib/unwind/runtime/interpreter_code.h"
#include "lib/unwind/runtime/ruby/bpf/types.h"
#include "lib/unwind/runtime/thread_local.h"

enum {
    RUBY_SYMBOL_CANDIDATES = 8
};

/* Addresses are ELF addresses. */
struct ruby_binary {
    const struct ruby_layout *layout; /* NULL if the version or the build is unknown. */
    struct thread_local_variable context;
    struct interpreter_code code; /* The loop is vm_exec(). Its size may be 0 as yet. */
    uint64_t vm_pointer;          /* Or 0. */

    /* One of these variables holds the names of all symbols. Only a process can show which. */
    uint64_t symbol_tables[RUBY_SYMBOL_CANDIDATES];
};

/* Or NULL. */
const struct ruby_layout *ruby_layout_of(uint32_t major, uint32_t minor);

/* Returns false if the file does not hold Ruby. */
bool ruby_binary_examine(const struct elf_exports *exports, struct ruby_binary *binary);
