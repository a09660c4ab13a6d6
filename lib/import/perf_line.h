/* The two kinds of line that `perf script` prints, taken apart. Which fields they have depends on its -F. */
#pragma once

#include "lib/import/slice.h"

/* "Web Content 812/815 [003] 5033.671226: 5000000 cpu-clock:ppp: REST". A missing field is empty. */
struct perf_header {
    struct slice thread; /* All from the comm to the CPU. */
    struct slice comm, pid, tid, cpu, event, rest;
    uint64_t period;
    bool has_time; /* Without one, ordinary prose can look like a header. */
};

/* "7f9ca5486ec5 __libc_start_main+0x85 (/usr/lib/libc.so.6)" */
struct perf_frame {
    struct slice address, symbol, module;
};

/* Both take a line without its indentation. */
bool perf_header_parse(struct slice line, struct perf_header *header);
bool perf_frame_parse(struct slice line, struct perf_frame *frame);
