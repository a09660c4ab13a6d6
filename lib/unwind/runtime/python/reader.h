#pragma once

#include "lib/source/bpf/readers.h"
#include "lib/unwind/runtime/python/bpf/types.h"

extern const struct reader python_reader;
