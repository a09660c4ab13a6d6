/*
 * Steps over one frame with libunwind, which knows every DWARF rule but is far slower than the cache.
 * A crafted unwind entry can crash or hang it, so the library is not even loaded unless it is asked for.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/unwind/rule_cache.h"
#include "lib/unwind/stack_copy.h"

struct libunwind_stepper;

/* Loads the library, which then stays. */
struct error *libunwind_stepper_create(struct libunwind_stepper **stepper);
void libunwind_stepper_destroy(struct libunwind_stepper *stepper);

struct libunwind_frame {
    const struct module_rules *module;
    uint64_t bias;
    uint64_t address; /* The run-time address whose rule applies. An unwind entry must cover it. */
    const struct stack_copy *stack;
};

/* Turns @registers into the caller's. They are left alone unless it returns STEP_DONE. */
enum step_result libunwind_step(struct libunwind_stepper *stepper, const struct libunwind_frame *frame,
                                struct registers *registers);
