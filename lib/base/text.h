/* Names come from other people's programs and may hold any bytes. These helpers keep them text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define TEXT_REPLACEMENT "\xef\xbf\xbd"

/* Returns the length of the UTF-8 character at @text, or 0 if it is malformed. @length is at least 1. */
size_t text_decode(const char *text, size_t length, uint32_t *code_point);

/* True for characters that would act on a terminal, or that XML forbids. */
bool text_is_control(uint32_t code_point);

/* True for the characters that change the direction of the text around them, such as U+202E. */
bool text_is_directional(uint32_t code_point);

/* Returns a copy in which those are spelled out, as \u202e, and all else is as it was. */
char *text_inert(const char *text);

/* Returns a copy that is valid UTF-8 on one line, and inert. Controls and broken bytes become U+FFFD. */
char *text_printable(const char *text, size_t length);

/* The length of the printable ASCII that @text starts with. Most names are nothing else. */
static inline size_t text_plain_length(const char *text)
{
    size_t length = 0;
    while (text[length] >= ' ' && text[length] <= '~')
        length++;
    return length;
}

static inline bool text_equals(const char *left, const char *right)
{
    return strcmp(left, right) == 0;
}

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && memcmp(text + length - suffix_length, suffix, suffix_length) == 0;
}

static inline const char *path_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
