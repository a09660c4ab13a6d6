/*
 * CPython. The native walker steps over its C as over any other. A reader notes each thread's chain of Python
 * frames at the sample, and those then take the place of the C that ran them.
 */
#pragma once

#include "lib/unwind/runtime/runtime.h"

extern const struct runtime python_runtime;
