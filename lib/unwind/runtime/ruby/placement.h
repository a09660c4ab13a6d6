/*
 * Finds the native frame that each of Ruby's frames belongs to. C calls vm_exec() once for each frame that is
 * marked as entered from C, so those pair up in order. A C method belongs where its own function is, if that
 * is still on the stack.
 */
#pragma once

#include "lib/unwind/runtime/interpreter_code.h"
#include "lib/unwind/runtime/splice.h"

struct ruby_native_function {
    uint64_t module; /* Its serial. */
    struct code_range code;
};

struct ruby_named_frame {
    struct user_frame frame;
    bool is_entered_from_c, is_in_c;
    struct ruby_native_function native; /* Of a C method, or zeroes. */
};

/* The walk's frames have their roles, and @frames start with the innermost. The rest is as in splice_apply().
 */
bool ruby_place_frames(struct splice *splice, struct walk *walk, const struct ruby_named_frame *frames,
                       size_t count, enum stack_end *end, enum stack_end cut);
