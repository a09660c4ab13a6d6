/*
 * A function that can fail on a cold path returns a struct error pointer, NULL for success.
 * The error says what went wrong and what to do about it. Libraries never print it:
 *
 *     smolder: cannot sample process 812: it belongs to another user
 *       Run with sudo, or ask the daemon: smolder query -p 812 --since 1m
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "lib/base/memory.h"

struct error {
    char *message;
    char *remedy; /* May be NULL, or hold several lines. */
    int code;     /* The errno behind it, or 0. */
    bool usage;   /* The request itself was wrong: exit status 2, HTTP 400. */
};

/* Returns from the calling function if @call fails. */
#define TRY(call)                        \
    do {                                 \
        struct error *failure_ = (call); \
        if (failure_)                    \
            return failure_;             \
    } while (0)

NEVER_NULL PRINTF_LIKE(1) struct error *error_create(const char *format, ...);
NEVER_NULL PRINTF_LIKE(1) struct error *error_usage(const char *format, ...);

/* Ends the message with the text of @code, and gives common codes a remedy. */
NEVER_NULL PRINTF_LIKE(2) struct error *error_from_errno(int code, const char *format, ...);

/* Replaces the remedy and returns @error. */
NEVER_NULL PRINTF_LIKE(2) struct error *error_remedy(struct error *error, const char *format, ...);

/* Puts "CONTEXT: " before the message and returns @error, which may be NULL. */
PRINTF_LIKE(2) struct error *error_prefix(struct error *error, const char *format, ...);

/* For programs. Control characters in the text never reach the terminal. */
void error_print(const struct error *error, const char *program, FILE *stream);

void error_destroy(struct error *error);
