/* Numbers, durations and sizes as users type and read them. Parse errors are usage errors. */
#pragma once

#include <stdint.h>

#include "lib/base/error.h"

struct error *parse_integer(const char *text, int64_t minimum, int64_t maximum, int64_t *value);

/* "30" (seconds), "0.5", "250us", "500ms", "5m", "1h30m" or "7d", in nanoseconds. */
struct error *parse_duration(const char *text, int64_t *duration);

/* "4096", "512M", "2G" or "2GiB". All are binary. */
struct error *parse_size(const char *text, uint64_t *size);

/* Returned by value, so that calls can stand in a printf: format_size(n).text. */
struct short_text {
    char text[40];
};

struct short_text format_duration(int64_t duration); /* "250 ms", "10.0 s", "1h30m" */
struct short_text format_size(double size);          /* "80 B", "1.5 MiB" */
struct short_text format_count(uint64_t count);      /* "12,345" */
