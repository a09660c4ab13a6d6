/*
 * HTTP exchanges, made with libcurl. libcurl and the thirty libraries behind it take milliseconds
 * and megabytes to load, so that happens on the first call and not when the program starts.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "lib/base/options.h"

/* Keeps connections open from one call to the next, which saves TLS handshakes. Zero it first. */
struct http_session {
    void *handle;
};

struct http_call {
    const char *url;
    const char *socket_path; /* A unix socket to use in place of the URL's host, or NULL. */
    const void *body;        /* Makes it a POST. */
    size_t body_size;
    struct string_list headers;   /* As "Name: value". */
    int64_t timeout;              /* For the whole exchange. */
    size_t max_reply;             /* Bytes past this are dropped. 0 keeps them all. */
    const atomic_bool *cancelled; /* Another thread may set it. May be NULL. */
};

struct http_reply {
    int status;
    char *body; /* Has a NUL after it. */
    size_t size;
};

/* Any status counts as success. When a connection fails, the error's code is its errno. */
struct error *http_call_send(const struct http_call *call, struct http_reply *reply);
void http_reply_deinit(struct http_reply *reply);

enum {
    HTTP_MOST_EXCHANGES = 16
};

struct http_exchange {
    struct http_call call;
    struct http_reply reply;
    struct error *failure;
};

/* As http_call_send() for each, side by side. Only their calls may be set. Returns when all have ended. */
void http_session_send(struct http_session *session, struct http_exchange *exchanges, size_t count);
void http_session_deinit(struct http_session *session);

/* Percent-encodes all but letters, digits and "-._~". */
void http_write_escaped(struct sink *sink, const char *text);
