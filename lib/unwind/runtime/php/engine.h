/* What a file that holds PHP's engine says of it: the program, or a library such as Apache's module. */
#pragma once

#include "lib/elf/exports.h"
#include "lib/unwind/runtime/interpreter_code.h"
#include "lib/unwind/runtime/php/bpf/types.h"

enum {
    PHP_LOOP_CALLERS = 3
};

struct php_engine {
    struct interpreter_code code;
    struct code_range loop_callers[PHP_LOOP_CALLERS];
    uint64_t globals; /* Its ELF address, or 0 if this version or build is not known. */
    struct php_layout layout;
};

/* Returns NULL if the file has no engine. Free the result. */
struct php_engine *php_engine_probe(const struct elf_exports *exports);
