/* Names the frames that the reader listed, as Ruby 3.4's backtraces do: `block in Shop::Cart#total`. */
#pragma once

#include "lib/unwind/runtime/function_cache.h"
#include "lib/unwind/runtime/ruby/heap.h"

/* Returns NULL if it is no longer there to be read. */
const struct cached_function *ruby_function_of(struct function_cache *cache, struct ruby_heap *heap,
                                               const struct ruby_frame *frame);

/* The line that @frame was running, or 0. */
uint32_t ruby_function_line(const struct cached_function *function, const struct ruby_frame *frame);

/* The address of the C function behind a frame with RUBY_IN_C, or 0. */
uint64_t ruby_function_native(const struct cached_function *function);
