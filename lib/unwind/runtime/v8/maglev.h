/*
 * In Node 24 the middle compiler, Maglev, inlines functions but writes no table of source positions. It does
 * record the position of each check and call at which the code could be given up. Those are exact. Any other
 * instruction gets the inlined calls that the nearest such points before and after it share.
 */
#pragma once

#include "lib/unwind/runtime/v8/code.h"

/* Adds the rows of @code, whose function and inlinings are known. */
void v8_maglev_estimate_rows(const struct v8_heap *heap, struct v8_code *code);
