#include "lib/base/text.h"

#include <stdio.h>

#include "lib/base/memory.h"

size_t text_decode(const char *text, size_t length, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    if (bytes[0] < 0x80) {
        *code_point = bytes[0];
        return 1;
    }
    size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || size > length)
        return 0;
    uint32_t value = bytes[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < smallest[size] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
        return 0;
    *code_point = value;
    return size;
}

bool text_is_control(uint32_t code_point)
{
    return code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0) || code_point == 0x2028 ||
           code_point == 0x2029 || code_point == 0xfffe || code_point == 0xffff;
}

bool text_is_directional(uint32_t code_point)
{
    return code_point == 0x61c || code_point == 0x200e || code_point == 0x200f ||
           (code_point >= 0x202a && code_point <= 0x202e) || (code_point >= 0x2066 && code_point <= 0x2069);
}

/* No character grows to more than three times its bytes. */
static char *copy_text(const char *text, size_t length, bool replaces_controls)
{
    char *copy = memory_allocate(length + 1, strlen(TEXT_REPLACEMENT));
    char *end = copy;
    for (size_t at = 0; at < length;) {
        uint32_t code_point;
        size_t size = text_decode(text + at, length - at, &code_point);
        if (size && text_is_directional(code_point))
            end += snprintf(end, sizeof("\\u0000"), "\\u%04x", (uint16_t)code_point);
        else if (replaces_controls && (!size || text_is_control(code_point)))
            end = stpcpy(end, TEXT_REPLACEMENT);
        else
            end = mempcpy(end, text + at, size ? size : 1);
        at += size ? size : 1;
    }
    return copy;
}

char *text_inert(const char *text)
{
    return text[text_plain_length(text)] ? copy_text(text, strlen(text), false) : string_copy(text);
}

char *text_printable(const char *text, size_t length)
{
    return copy_text(text, length, true);
}
