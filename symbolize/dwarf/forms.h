/* How many bytes the value of an attribute takes, for readers that step over most of them. */
#pragma once

#include "symbolize/dwarf/entry.h"

/* A size is a number of bytes below FORM_VARIABLE, or one of these. */
enum form_size {
    FORM_VARIABLE = 32,
    FORM_LEB128 = FORM_VARIABLE,
    FORM_STRING,
    FORM_BLOCK,
    FORM_BLOCK_1,
    FORM_BLOCK_2,
    FORM_BLOCK_4,
    FORM_INDIRECT,
    FORM_UNKNOWN,
};

unsigned form_size(uint64_t form, const struct unit_context *unit);

/* Fails the cursor for FORM_UNKNOWN. */
static inline void form_skip(struct cursor *cursor, unsigned size, const struct unit_context *unit)
{
    if (size == FORM_INDIRECT)
        size = form_size(cursor_uleb128(cursor), unit);
    if (size == FORM_LEB128)
        while (cursor_u8(cursor) & 0x80)
            continue;
    else if (size == FORM_BLOCK)
        cursor_bytes(cursor, cursor_uleb128(cursor));
    else if (size == FORM_STRING)
        cursor_string(cursor);
    else if (size < FORM_VARIABLE)
        cursor_bytes(cursor, size);
    else if (size <= FORM_BLOCK_4)
        cursor_bytes(cursor, size == FORM_BLOCK_1   ? cursor_u8(cursor)
                             : size == FORM_BLOCK_2 ? cursor_u16(cursor)
                                                    : cursor_u32(cursor));
    else
        cursor_fail(cursor);
}

/* cursor_uleb128(), quicker for the single byte that nearly every number takes. */
static inline uint64_t read_small_uleb128(struct cursor *cursor)
{
    if (__builtin_expect(!cursor->left || *cursor->next & 0x80, 0))
        return cursor_uleb128(cursor);
    cursor->left--;
    return *cursor->next++;
}
