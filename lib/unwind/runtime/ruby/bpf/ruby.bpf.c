#include "lib/source/bpf/programs/clock_reading.h"
#include "lib/unwind/runtime/ruby/bpf/reader.h"

CLOCK_READER(ruby)
