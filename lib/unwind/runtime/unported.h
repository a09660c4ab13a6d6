/*
 * Stands in for the runtimes whose walkers know only x86-64. It says what is missing, and ends a stack
 * at their generated code, where a frame pointer may be left over from a function further up.
 */
#pragma once

#include "lib/unwind/runtime/runtime.h"

extern const struct runtime unported_runtime;
