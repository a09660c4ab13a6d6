/* Turns what the reader noted into named frames. Zeroed, a list is empty, and one can serve many walks. */
#pragma once

#include "lib/unwind/runtime/function_cache.h"
#include "lib/unwind/runtime/language.h"
#include "lib/unwind/runtime/php/bpf/types.h"

extern const struct language php_language;

struct php_named_call {
    struct user_frame frame;
    uint32_t flags; /* enum php_frame_flag */
};

struct php_calls {
    struct function_cache functions;
    VECTOR(struct php_named_call) list; /* Innermost first. */
};

void php_calls_deinit(struct php_calls *calls);
size_t php_calls_bytes(const struct php_calls *calls);

/* For a sample whose bytes start with a php_capture. Returns false if they make no sense. */
bool php_calls_read(struct php_calls *calls, struct walk *walk);
