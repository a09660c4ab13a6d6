#include "lib/base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void *require(void *memory)
{
    if (!memory) {
        fputs("smolder: out of memory\n", stderr);
        _exit(EXIT_FAILURE);
    }
    return memory;
}

void *memory_allocate(size_t count, size_t item_size)
{
    return require(calloc(count ? count : 1, item_size));
}

void *memory_resize(void *items, size_t count, size_t item_size)
{
    return require(reallocarray(items, count ? count : 1, item_size));
}

void *memory_copy(const void *bytes, size_t size)
{
    char *copy = require(malloc(size + 1));
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

char *string_copy(const char *text)
{
    return memory_copy(text, strlen(text));
}

char *string_format(const char *format, ...)
{
    va_list arguments;
    char *text;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return require(length < 0 ? NULL : text);
}
