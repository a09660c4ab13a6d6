/* One walk up one stack. Private to lib/unwind. */
#pragma once

#include "lib/unwind/libunwind_step.h"
#include "lib/unwind/runtime/jit_names.h"
#include "lib/unwind/unwinder.h"

struct walk {
    struct rule_cache *rules;
    struct libunwind_stepper *libunwind;
    bool libunwind_only;
    const struct address_space *space;
    struct stack_copy stack;
    struct jit_names *jit; /* NULL in a replay. */
    const struct thread *thread;
    int64_t time;

    /* The current frame. */
    struct registers registers;
    bool interrupted; /* Its pc is exact, and not a return address. */
    const struct mapping *mapping;
    struct rule rule;

    struct user_frame *frames;
    size_t count, capacity;
};

/* Adds the frame at the current pc and finds its rule. Returns false if that is not code. */
bool walk_enter_frame(struct walk *walk);

/* Walks from the current pc until it cannot go on. The last frame that it added is then the current one. */
enum stack_end walk_run(struct walk *walk);
