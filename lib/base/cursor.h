/*
 * A cursor reads little-endian binary data and never leaves its buffer. A read past the end
 * returns zero and marks the cursor as failed, so a parser checks once, after a run of reads.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *next;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.next = bytes, .left = size};
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->left = 0;
    cursor->failed = true;
}

/* Steps over @size bytes and returns them, or NULL. */
static inline const void *cursor_bytes(struct cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor->next;
    if (size > cursor->left) {
        cursor_fail(cursor);
        return NULL;
    }
    if (size) {
        cursor->next += size;
        cursor->left -= size;
    }
    return bytes;
}

/* Steps over @size bytes and returns a cursor for them alone. */
static inline struct cursor cursor_slice(struct cursor *cursor, uint64_t size)
{
    const void *bytes = cursor_bytes(cursor, size);
    return cursor->failed ? (struct cursor){.failed = true} : cursor_over(bytes, size);
}

/* Reads an unsigned integer of @size bytes, at most 8. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    const void *bytes = cursor_bytes(cursor, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)cursor_unsigned(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)cursor_unsigned(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)cursor_unsigned(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_unsigned(cursor, 8);
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift < 57)
            value |= UINT64_MAX << (shift + 7);
        return value;
    }
    cursor_fail(cursor);
    return 0;
}

/* DWARF's ULEB128, which is also protobuf's varint. */
static inline uint64_t cursor_uleb128(struct cursor *cursor)
{
    return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb128(struct cursor *cursor)
{
    return (int64_t)cursor_leb128(cursor, true);
}

/* Reads a string that ends in NUL, or returns "". */
static inline const char *cursor_string(struct cursor *cursor)
{
    const uint8_t *end = cursor->left ? memchr(cursor->next, 0, cursor->left) : NULL;
    if (!end) {
        cursor_fail(cursor);
        return "";
    }
    return cursor_bytes(cursor, (size_t)(end - cursor->next) + 1);
}
