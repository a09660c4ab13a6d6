#include "lib/import/slice.h"

#include <stdlib.h>

enum {
    MAX_NUMBER_LENGTH = 400,
    MAX_EXACT_DIGITS = 19,
};

/* Sums of such numbers stay finite. */
#define MAX_NUMBER 1e100

bool slice_take_offset(struct slice *name)
{
    char *plus = slice_find_last_byte(*name, '+');
    if (!plus || plus == name->text || !slice_is_digits(slice_between(plus + 1, slice_end(*name))))
        return slice_take_hex_offset(name);
    *name = slice_between(name->text, plus);
    return true;
}

bool slice_take_decimal(struct slice *slice, uint64_t *value)
{
    size_t length = 0;
    for (*value = 0; length < slice->length && is_digit(slice->text[length]); length++)
        *value = *value * 10 + (uint64_t)(slice->text[length] - '0');
    if (!length || length > MAX_EXACT_DIGITS)
        return false;
    *slice = slice_from(*slice, length);
    return true;
}

bool slice_take_hex(struct slice *slice, uint64_t *value)
{
    struct slice rest = *slice;
    slice_take_prefix(&rest, "0x");
    size_t length = 0;
    for (*value = 0; length < rest.length && is_hex_digit(rest.text[length]); length++)
        *value = *value << 4 | (uint64_t)((rest.text[length] & 0xf) + (rest.text[length] >> 6) * 9);
    if (!length || length > 2 * sizeof(*value))
        return false;
    *slice = slice_from(rest, length);
    return true;
}

bool slice_is_digits(struct slice slice)
{
    for (size_t i = 0; i < slice.length; i++)
        if (!is_digit(slice.text[i]))
            return false;
    return slice.length > 0;
}

bool slice_to_number(struct slice slice, double *value)
{
    struct slice rest = slice;
    uint64_t whole;
    if (slice_take_decimal(&rest, &whole) && !rest.length) {
        *value = (double)whole;
        return true;
    }
    if (!slice.length || slice.length >= MAX_NUMBER_LENGTH || !(is_digit(*slice.text) || *slice.text == '.'))
        return false;
    char copy[MAX_NUMBER_LENGTH], *end;
    memcpy(copy, slice.text, slice.length);
    copy[slice.length] = '\0';
    if (copy[strspn(copy, "0123456789.eE+-")])
        return false;
    *value = strtod(copy, &end);
    return end == copy + slice.length && *value <= MAX_NUMBER;
}

static bool take_group_separator(struct slice *slice, bool decimal_comma)
{
    struct slice rest = *slice;
    if (!slice_take_prefix(&rest, decimal_comma ? "." : ",") && !slice_take_prefix(&rest, " ") &&
        !slice_take_prefix(&rest, "'") && !slice_take_prefix(&rest, "\u00a0") &&
        !slice_take_prefix(&rest, "\u202f") && !slice_take_prefix(&rest, "\xa0"))
        return false;
    if (rest.length < 3 || !slice_is_digits((struct slice){rest.text, 3}) ||
        (rest.length > 3 && is_digit(rest.text[3])))
        return false;
    *slice = rest;
    return true;
}

bool slice_to_local_number(struct slice slice, bool decimal_comma, double *value)
{
    char copy[MAX_NUMBER_LENGTH];
    struct slice plain = {copy, 0};
    if (slice.length >= sizeof(copy))
        return false;
    for (bool may_group = !slice_starts_with(slice, "0"); slice.length; slice = slice_from(slice, 1)) {
        if (may_group && plain.length)
            take_group_separator(&slice, decimal_comma);
        char byte = *slice.text;
        if (byte == (decimal_comma ? '.' : ','))
            return false;
        may_group &= is_digit(byte);
        copy[plain.length++] = byte == ',' ? '.' : byte;
    }
    return slice_to_number(plain, value);
}

struct slice slice_basename(struct slice path)
{
    char *slash = slice_find_last_byte(path, '/');
    return slash ? slice_between(slash + 1, slice_end(path)) : path;
}

void slice_replace_byte(struct slice slice, char from, char to)
{
    for (size_t i = 0; i < slice.length; i++)
        if (slice.text[i] == from)
            slice.text[i] = to;
}
