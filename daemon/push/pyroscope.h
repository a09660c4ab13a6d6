/* Turns windows into requests that a Pyroscope server with its default limits accepts. */
#pragma once

#include "lib/base/options.h"
#include "lib/http/call.h"
#include "lib/profile/profile.h"

enum {
    PYROSCOPE_MAX_SAMPLES = 16000,
    /* Before compression. Half the rate limiter's burst, which labels and other hosts also draw on. */
    PYROSCOPE_MAX_BYTES = 1 << 20,
    PYROSCOPE_MAX_SERVICE = 255,
};

struct upload {
    struct span span;
    int64_t frequency;
    char *service;
    char *body; /* Gzipped pprof. */
    size_t size;
    unsigned rebuffs; /* The pusher's count of the answers that put it off. */
};

struct upload_list {
    struct upload *items;
    size_t count, capacity;
};

void upload_deinit(struct upload *upload);

/* Fails unless @key is a value for --push-service. */
struct error *pyroscope_check_service_key(const char *key);

/* The server lets an upload's labels win. So with a @service_key, none may be one that samples bring. */
struct error *pyroscope_check_labels(const struct string_list *labels, const char *service_key);

/*
 * Adds the uploads for @window: one for each service, or several if it is too big, and none if it was idle.
 * A NULL @service_key makes it all one service. Returns false if a stack was left out for being too big
 * alone.
 */
bool pyroscope_encode(const struct profile *window, const char *service_key, struct upload_list *uploads);

/* The URL of @server's route. The caller frees it. */
char *pyroscope_ingest_url(const char *server);

/* What follows the service in an upload's name. @labels are KEY=VALUE. The caller frees it. */
char *pyroscope_labels(const char *host, const struct string_list *labels);

/* Takes the results of those two. The caller frees it. */
char *pyroscope_url(const char *ingest_url, const char *labels, const struct upload *upload);

/* Whether a failed upload must not be sent again. */
bool pyroscope_refuses_for_good(const struct http_reply *reply);
