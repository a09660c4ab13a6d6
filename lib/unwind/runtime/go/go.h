/*
 * Walks Go code by the frame depths in its function table, which hold in leaf functions, prologues
 * and assembly too.
 *
 * The runtime, the vDSO, C code and signal handlers run on other stacks than the goroutine's, and a
 * sample copies only the stack in use. Go keeps frame pointers across those switches, so the chain
 * that the kernel followed gives the rest. Where C code broke that chain, c_callers.h takes over.
 */
#pragma once

#include "lib/unwind/runtime/runtime.h"

extern const struct runtime go_runtime;
