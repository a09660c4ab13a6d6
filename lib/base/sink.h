/*
 * A sink is where output goes: a file descriptor, or memory. Writes cannot fail. The first
 * failure is kept and sink_flush() reports it, so a renderer needs no error handling.
 */
#pragma once

#include <stdint.h>
#include <string.h>

#include "lib/base/error.h"

struct sink {
    char *bytes; /* For a memory sink, all that was written. */
    size_t length, capacity;
    int fd;      /* Not owned. -1 for a memory sink. */
    int failure; /* The first errno. */
};

void sink_init_fd(struct sink *sink, int fd);
void sink_init_memory(struct sink *sink);

/* Does not flush. */
void sink_deinit(struct sink *sink);

/* Writes out what is buffered. @name stands for the destination in the error. */
struct error *sink_flush(struct sink *sink, const char *name);

/* Returns a memory sink's content with a NUL after it, and empties the sink. The caller frees it. */
char *sink_take(struct sink *sink, size_t *length);

void sink_make_room(struct sink *sink, size_t size);

/* Returns room for @size bytes. Add what was used to sink->length. */
static inline char *sink_reserve(struct sink *sink, size_t size)
{
    if (size >= sink->capacity - sink->length)
        sink_make_room(sink, size);
    return sink->bytes + sink->length;
}

static inline void sink_write(struct sink *sink, const void *bytes, size_t size)
{
    if (size)
        memcpy(sink_reserve(sink, size), bytes, size);
    sink->length += size;
}

static inline void sink_byte(struct sink *sink, char byte)
{
    sink_write(sink, &byte, 1);
}

static inline void sink_string(struct sink *sink, const char *text)
{
    sink_write(sink, text, strlen(text));
}

PRINTF_LIKE(2) void sink_printf(struct sink *sink, const char *format, ...);

/* In decimal. */
void sink_unsigned(struct sink *sink, uint64_t value);

/* In decimal with no exponent: whole numbers exactly, fractions to 15 significant digits. */
void sink_number(struct sink *sink, double value);

/* As text_printable() would return it. */
void sink_printable(struct sink *sink, const char *text);

void sink_uleb128(struct sink *sink, uint64_t value);
void sink_base64(struct sink *sink, const void *bytes, size_t size);

/* Quoted if need be, so that a shell reads it back as one word. */
void sink_shell_word(struct sink *sink, const char *word);
