/*
 * A destination is a path that output goes to. A regular file is written beside its place and
 * renamed over it, so nobody ever sees half of one. Streams, devices and FIFOs are written in place.
 */
#pragma once

#include "lib/base/sink.h"

struct destination {
    struct sink sink;
    const char *name;
    char *target, *temporary; /* NULL when writing in place. */
    bool owns_fd;
};

/* Returns the open descriptor that "-", /dev/stdout or /dev/fd/N stands for, or -1. */
int destination_stream(const char *path);

/* True for those, and for devices and FIFOs. */
bool destination_is_special(const char *path);

/* Fails if destination_open() would, and leaves nothing behind. */
struct error *destination_check(const char *path);

/* Call destination_deinit() afterwards, even if this fails. */
struct error *destination_open(struct destination *destination, const char *path);

/* With @keep_old, the file that is replaced stays as PATH.old. */
struct error *destination_commit(struct destination *destination, bool keep_old);

/* Discards what was not committed. */
void destination_deinit(struct destination *destination);
