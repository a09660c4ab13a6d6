/* Ruby keeps its frames on a stack of its own. bpf/reader.h lists them at the instant of each sample. */
#pragma once

#include "lib/source/bpf/readers.h"
#include "lib/unwind/runtime/ruby/bpf/types.h"

/* Its watch is a struct ruby_watch. */
extern const struct reader ruby_reader;

/* What it noted of @sample for @watch, or NULL. */
const struct ruby_capture *ruby_reader_capture(const struct sample *sample, const struct ruby_watch *watch);

static inline const struct ruby_frame *ruby_capture_frames(const struct ruby_capture *capture)
{
    return (const struct ruby_frame *)(capture + 1);
}
