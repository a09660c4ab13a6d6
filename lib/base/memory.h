/*
 * Allocation that cannot fail. Callers bound every size that comes from input, so
 * running out of memory is not something that they could mend: it ends the program.
 */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define NEVER_NULL __attribute__((returns_nonnull))

/* Returns @count zeroed items. */
NEVER_NULL void *memory_allocate(size_t count, size_t item_size);

/* Like realloc: the added items are not zeroed. */
NEVER_NULL void *memory_resize(void *items, size_t count, size_t item_size);

/* Copies @size bytes and adds a NUL after them. */
NEVER_NULL void *memory_copy(const void *bytes, size_t size);

NEVER_NULL char *string_copy(const char *text);
NEVER_NULL PRINTF_LIKE(1) char *string_format(const char *format, ...);
