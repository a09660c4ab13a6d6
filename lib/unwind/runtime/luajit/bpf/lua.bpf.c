#include "lib/source/bpf/programs/clock_reading.h"
#include "lib/unwind/runtime/luajit/bpf/reader.h"

CLOCK_READER(lua)
