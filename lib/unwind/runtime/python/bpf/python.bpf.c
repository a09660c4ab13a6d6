#include "lib/source/bpf/programs/clock_reading.h"
#include "lib/unwind/runtime/python/bpf/reader.h"

CLOCK_READER(python)
