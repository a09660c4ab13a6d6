/*
 * A slice is a run of text inside a line, with no NUL after it. Parsers narrow it as they go:
 * each slice_take_*() removes what it matches, or returns false and leaves the slice alone.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct slice {
    char *text;
    size_t length;
};

/* For "%.*s". */
#define SLICE_ARGUMENTS(slice) (int)(slice).length, (slice).text

static inline bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static inline bool is_hex_digit(char byte)
{
    return is_digit(byte) | ((uint8_t)((byte | 0x20) - 'a') < 6);
}

static inline bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

/* The result must not be changed in place. */
static inline struct slice slice_of(const char *text)
{
    return (struct slice){(char *)text, strlen(text)};
}

static inline struct slice slice_between(char *start, const char *end)
{
    return (struct slice){start, (size_t)(end - start)};
}

static inline char *slice_end(struct slice slice)
{
    return slice.text + slice.length;
}

static inline struct slice slice_from(struct slice slice, size_t offset)
{
    return (struct slice){slice.text + offset, slice.length - offset};
}

static inline struct slice slice_trim_start(struct slice slice)
{
    while (slice.length && is_blank(slice.text[0]))
        slice = slice_from(slice, 1);
    return slice;
}

static inline struct slice slice_trim_end(struct slice slice)
{
    while (slice.length && is_blank(slice.text[slice.length - 1]))
        slice.length--;
    return slice;
}

static inline struct slice slice_trim(struct slice slice)
{
    return slice_trim_start(slice_trim_end(slice));
}

static inline bool slice_same(struct slice left, struct slice right)
{
    return left.length == right.length && (!left.length || memcmp(left.text, right.text, left.length) == 0);
}

static inline bool slice_equals(struct slice slice, const char *text)
{
    return slice_same(slice, slice_of(text));
}

static inline bool slice_starts_with(struct slice slice, const char *prefix)
{
    return slice.length >= strlen(prefix) && memcmp(slice.text, prefix, strlen(prefix)) == 0;
}

static inline bool slice_ends_with(struct slice slice, const char *suffix)
{
    size_t length = strlen(suffix);
    return slice.length >= length && memcmp(slice_end(slice) - length, suffix, length) == 0;
}

static inline char *slice_find_byte(struct slice slice, char byte)
{
    return slice.length ? memchr(slice.text, byte, slice.length) : NULL;
}

static inline char *slice_find_last_byte(struct slice slice, char byte)
{
    return slice.length ? memrchr(slice.text, byte, slice.length) : NULL;
}

static inline char *slice_find(struct slice slice, const char *text)
{
    return slice.length ? memmem(slice.text, slice.length, text, strlen(text)) : NULL;
}

static inline bool slice_take_prefix(struct slice *slice, const char *prefix)
{
    if (!slice_starts_with(*slice, prefix))
        return false;
    *slice = slice_from(*slice, strlen(prefix));
    return true;
}

static inline bool slice_take_suffix(struct slice *slice, const char *suffix)
{
    if (!slice_ends_with(*slice, suffix))
        return false;
    slice->length -= strlen(suffix);
    return true;
}

/* Takes the text up to the next blank, and the blanks on both sides of it. */
static inline struct slice slice_take_word(struct slice *slice)
{
    *slice = slice_trim_start(*slice);
    struct slice word = {slice->text, 0};
    while (word.length < slice->length && !is_blank(word.text[word.length]))
        word.length++;
    *slice = slice_trim_start(slice_from(*slice, word.length));
    return word;
}

/* The same, from the end of a slice that ends in no blank. */
static inline struct slice slice_take_last_word(struct slice *slice)
{
    size_t start = slice->length;
    while (start && !is_blank(slice->text[start - 1]))
        start--;
    struct slice word = slice_from(*slice, start);
    *slice = slice_trim_end((struct slice){slice->text, start});
    return word;
}

/* Takes the text up to @separator, and that too. Without one, takes everything. */
static inline struct slice slice_take_until(struct slice *slice, char separator)
{
    char *end = slice_find_byte(*slice, separator);
    struct slice field = end ? slice_between(slice->text, end) : *slice;
    *slice = slice_from(*slice, field.length + (end != NULL));
    return field;
}

/* Takes an offset such as "+0x1f" from the end of a name. */
static inline bool slice_take_hex_offset(struct slice *name)
{
    struct slice rest = *name;
    while (rest.length && is_hex_digit(rest.text[rest.length - 1]))
        rest.length--;
    if (!slice_take_suffix(&rest, "+0x") || !rest.length)
        return false;
    *name = rest;
    return true;
}

/* The same, or one such as "+31". */
bool slice_take_offset(struct slice *name);

/* Whole numbers. Hex may start with "0x". */
bool slice_take_decimal(struct slice *slice, uint64_t *value);
bool slice_take_hex(struct slice *slice, uint64_t *value);

bool slice_is_digits(struct slice slice);

/* Parses all of @slice as "12", "0.5" or "1e6". The number is finite and not negative. */
bool slice_to_number(struct slice slice, double *value);

/* The same for "1,234.5" or, with @decimal_comma, "1.234,5" and "1 234,5". Groups must have three digits. */
bool slice_to_local_number(struct slice slice, bool decimal_comma, double *value);

/* What follows the last slash. */
struct slice slice_basename(struct slice path);

void slice_replace_byte(struct slice slice, char from, char to);
