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

/* For the walk's current frame, where @engine is at @bias. Unless it is neither kind, that gives @caller. */
enum php_generated php_generated_examine(struct walk *walk, const struct php_engine *engine, uint64_t bias,
                                         struct registers *caller);
