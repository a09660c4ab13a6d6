/*
 * JavaScript in Node. V8's frames keep frame pointers, so the native walker steps through them. This puts
 * the functions in their place, and folds away the builtins and stubs between them.
 */
#pragma once

#include "lib/unwind/runtime/runtime.h"

extern const struct runtime v8_runtime;
