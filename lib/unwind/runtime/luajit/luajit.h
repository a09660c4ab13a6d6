/*
 * LuaJIT 2.1 and OpenResty's fork of it, in any program. The runtime walks through the interpreter
 * and its traces with no help. Where its reader has captured a sample, it then puts the Lua
 * functions in their place.
 */
#pragma once

#include "lib/unwind/runtime/runtime.h"

extern const struct runtime luajit_runtime;
