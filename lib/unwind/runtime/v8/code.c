#include "lib/unwind/runtime/v8/code.h"

size_t v8_code_bytes(const struct v8_code *code)
{
    return sizeof(*code) + code->size + code->rows.capacity * sizeof(struct v8_row) +
           code->inlinings.capacity * sizeof(struct v8_inlining);
}

void v8_code_destroy(struct v8_code *code)
{
    free(code->instructions);
    vector_deinit(&code->rows);
    vector_deinit(&code->inlinings);
    free(code);
}

void v8_code_add_row(struct v8_code *code, struct v8_row row)
{
    const struct v8_row *last = code->rows.count ? &code->rows.items[code->rows.count - 1] : NULL;
    if (!last || last->line != row.line || last->inlining != row.inlining)
        vector_push(&code->rows, row);
}

/* No stamp from the sample vouches for an inlined function, so each position has to lie inside it. */
bool v8_code_locate(const struct v8_code *code, int32_t character, uint32_t inlining, struct v8_row *row)
{
    if (inlining > code->inlinings.count)
        return false;
    const struct cached_function *function =
        inlining ? code->inlinings.items[inlining - 1].callee : code->function;
    if (!function || (character >= 0 && !v8_function_holds(function, character)))
        return false;
    row->inlining = inlining;
    row->line = v8_function_line_of_character(function, character);
    return true;
}
