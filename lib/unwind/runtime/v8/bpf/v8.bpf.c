#include "lib/source/bpf/programs/clock_reading.h"
#include "lib/unwind/runtime/v8/bpf/reader.h"

CLOCK_READER(v8)
