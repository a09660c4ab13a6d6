/*
 * A streaming JSON writer. Each call takes the member's key, or NULL inside an array and at the top.
 * The output is valid whatever bytes the strings hold, and is safe inside an HTML script element.
 *
 *     struct json json = {.sink = sink};
 *     json_begin_object(&json, NULL);
 *     json_number(&json, "total", 12);
 *     json_end_object(&json);
 */
#pragma once

#include "lib/base/sink.h"

struct json {
    struct sink *sink;
    unsigned depth; /* A newline follows the outermost object or array. */
    bool needs_comma;
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

/* NULL is null. Broken UTF-8 becomes U+FFFD. */
void json_string(struct json *json, const char *key, const char *text);

/* As json_string(), but "" is null too. */
void json_string_or_null(struct json *json, const char *key, const char *text);

/* As text_printable() would return it, for a string that a page shows as it is. */
void json_printable(struct json *json, const char *key, const char *text);

/* NaN and infinities are null. */
void json_number(struct json *json, const char *key, double value);
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);

/* Nanoseconds since the epoch, as RFC 3339 in UTC to the millisecond. Zero is null. */
void json_time(struct json *json, const char *key, int64_t time);
