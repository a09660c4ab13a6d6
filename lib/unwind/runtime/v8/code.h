/* One piece of compiled JavaScript, with its lines and inlined calls. */
#pragma once

#include "lib/unwind/runtime/v8/functions.h"

/* A call that was inlined. */
struct v8_inlining {
    const struct cached_function *callee;
    uint32_t caller; /* The number of an earlier inlining, or 0 for the code's own function. */
    uint32_t line;   /* In the caller. */
};

struct v8_code {
    uint64_t start;
    uint32_t size;
    uint64_t object;
    bool is_baseline;
    bool is_estimate;                       /* Its rows are exact only at checks and calls. */
    const struct cached_function *function; /* Or NULL, with no rows, while that is not known. */
    uint8_t *instructions;
    VECTOR(struct v8_row) rows;
    VECTOR(struct v8_inlining) inlinings;
};

void v8_code_destroy(struct v8_code *code);
size_t v8_code_bytes(const struct v8_code *code);

/* Add them in order. */
void v8_code_add_row(struct v8_code *code, struct v8_row row);

/* Sets the line and inlining of @row. Returns false if that position makes no sense. */
bool v8_code_locate(const struct v8_code *code, int32_t character, uint32_t inlining, struct v8_row *row);
