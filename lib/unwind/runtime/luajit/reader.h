/* LuaJIT keeps its frames on the heap. bpf/reader.h lists them at the instant of each sample. */
#pragma once

#include "lib/source/bpf/readers.h"
#include "lib/source/event.h"
#include "lib/unwind/runtime/luajit/bpf/types.h"

/* Its watch is a struct lua_watch. */
extern const struct reader lua_reader;

/* What it noted of @sample, or NULL. */
const struct lua_capture *lua_reader_capture(const struct sample *sample);
