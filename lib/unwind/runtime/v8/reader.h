/* The walker's side of the BPF reader. */
#pragma once

#include "lib/source/bpf/readers.h"
#include "lib/unwind/runtime/v8/bpf/types.h"

extern const struct reader v8_reader;

/* Returns NULL unless @sample holds a whole capture that was made with @watch. */
const struct v8_capture *v8_reader_capture(const struct sample *sample, const struct v8_watch *watch);
