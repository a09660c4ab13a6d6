/*
 * Names generated code from the perf map or jitdump of the process that runs it. This has to
 * happen as samples arrive: by the time a window is sealed, the address may hold other code.
 */
#pragma once

#include "lib/unwind/runtime/runtime.h"

extern const struct runtime perf_map_runtime;
