/* Turns the reader's records into named frames. */
#pragma once

#include "lib/unwind/runtime/function_cache.h"
#include "lib/unwind/runtime/language.h"
#include "lib/unwind/runtime/python/build.h"
#include "lib/unwind/runtime/splice.h"

extern const struct language python_language;

/* Fills @splice from the capture that the walk's sample has. Returns false if its records are malformed. */
bool python_frames_list(const struct python_build *build, struct function_cache *functions, struct walk *walk,
                        struct splice *splice);
