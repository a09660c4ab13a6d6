/*
 * Where one build of V8 keeps things. It exports the numbers of its types as v8dbg_ symbols. Those that give
 * offsets come, go and are renamed with each version, and leave much out, so offsets are listed here instead.
 * A Node release line never changes its V8.
 */
#pragma once

#include "lib/elf/exports.h"
#include "lib/unwind/runtime/v8/bpf/types.h"

struct v8_version {
    uint16_t major, minor;
    uint8_t function_shared, shared_middle, scope_flags_shift;
    bool scope_starts_with_range;
    uint8_t bytecode_header, bytecode_positions;
    uint8_t position_flag_bits; /* Below the offset, in each row of a table of source positions. */
    bool regexp_has_no_mark;

    uint8_t instructions; /* From the start of the object that holds them. */
    bool code_is_apart;   /* The Code is another object than that one. */
    uint8_t code_data, code_positions, code_size;
    uint8_t data_literals, data_shared, data_inlinings; /* In optimized code's deoptimization data. */
    bool shared_is_wrapped;
    bool maglev_lacks_positions;

    /* A digit for each bytecode: its size, and its count of operands that a prefix widens. */
    const char *bytecode_sizes, *bytecode_operands;
};

struct v8_layout {
    const struct v8_version *version; /* NULL, with nothing else set, if the build is not one that we know. */
    struct v8_watch watch;
    uint16_t scope_type, bytecode_type, interpreter_data_type, code_type, instructions_type;
    uint16_t wasm_frame, regexp_frame;
};

/* Returns false if the file holds no V8. */
bool v8_layout_find(const struct elf_exports *exports, struct v8_layout *layout);

/* Or NULL. */
const struct v8_version *v8_version_find(unsigned major, unsigned minor);

/* Without the types, which depend on the build. */
struct v8_watch v8_version_watch(const struct v8_version *version);
