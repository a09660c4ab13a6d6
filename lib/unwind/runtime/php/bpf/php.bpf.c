#include "lib/source/bpf/programs/clock_reading.h"
#include "lib/unwind/runtime/php/bpf/reader.h"

CLOCK_READER(php)
