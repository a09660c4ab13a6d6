/* What a file's exports show of the CPython in it. They survive stripping, in programs and libraries alike.
 */
#pragma once

#include "lib/elf/exports.h"
#include "lib/unwind/runtime/interpreter_code.h"
#include "lib/unwind/runtime/python/bpf/types.h"

#define PYTHON_VERSIONS "3.8 to 3.15"

struct python_build {
    unsigned minor;   /* As in 3.11. It is 0 if the version or the build is not known. */
    uint64_t runtime; /* The ELF address of _PyRuntime. */
    struct python_layout layout;
    struct interpreter_code code;
};

/* Whether each field lies within what the reader copies. A file may describe any layout. */
bool python_layout_fits(const struct python_layout *layout);

/* Returns false if the file holds no CPython at all. */
bool python_build_examine(const struct elf_exports *exports, struct python_build *build);
