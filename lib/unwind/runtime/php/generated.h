/*
 * Steps out of the two kinds of generated code in a PHP process, which have neither unwind entries nor frame
 * pointers. Opcache's JIT runs inside the native frame of execute_ex(). PCRE's has frames of any size.
 */
#pragma once

#include "lib/unwind/runtime/php/engine.h"

enum php_generated {
    PHP_GENERATED_OTHER,
    PHP_GENERATED_SCRIPT,
    PHP_GENERATED_PATTERN,
};

/* Of one process. */
struct php_generated_code {
    const struct php_engine *engine;
    uint64_t bias;
    uint64_t script_mapping; /* Where opcache's code starts, once that is known. It saves a search. */
    struct registers caller; /* Of the frame that was examined last, if it was of either kind. */
};

/* For the walk's current frame. */
enum php_generated php_generated_examine(struct php_generated_code *code, struct walk *walk);
