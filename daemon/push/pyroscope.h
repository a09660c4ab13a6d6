/* Turns windows into requests that a Pyroscope server with its default limits accepts. */
#pragma once

#include "lib/base/options.h"
#include "lib/profile/profile.h"

enum {
    PYROSCOPE_MAX_SAMPLES = 16000,
    PYROSCOPE_MAX_BYTES = 4 << 20, /* Before compression. */
};

struct upload {
    struct span span;
    int64_t frequency;
    char *body; /* Gzipped pprof. */
    size_t size;
};

struct upload_list {
    struct upload *items;
    size_t count, capacity;
};

/*
 * Adds the uploads for @window, in several parts if it is too big for one, and none if it was idle.
 * Returns false if a stack was left out for being too big alone.
 */
bool pyroscope_encode(const struct profile *window, struct upload_list *uploads);

/* The URL up to the parameters that vary. @labels are KEY=VALUE. The caller frees it. */
char *pyroscope_base_url(const char *server, const char *host, const struct string_list *labels);

/* The caller frees it. */
char *pyroscope_url(const char *base_url, const struct upload *upload);
