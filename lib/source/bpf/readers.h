/*
 * An interpreter keeps its frames on the heap, where no copy of the stack reaches. A reader is a runtime's
 * BPF program that notes them at the instant of each sample. It is loaded when it is first asked for, and
 * learns what to look at from a table in shared memory.
 *
 * A walk only posts requests. They are applied after the merge has emitted. Zeroed, the set has no host.
 */
#pragma once

#include <stdbool.h>

#include "lib/base/vector.h"
#include "lib/source/bpf/loader.h"

struct reader {
    struct bpf_loader loader; /* Always READER_LOADER. */
    const char *feature;      /* For errors: "showing ... functions". */

    /* An object with one program that follows programs/reading.h, and an array map named "table". */
    const void *(*object)(size_t *size);
    size_t table_size;

    size_t request_size;
    void (*apply)(void *table, const void *request);
};

struct error *reader_load(const struct bpf_loader *loader, const struct bpf_order *order,
                          struct bpf_fds *made);
#define READER_LOADER \
    {                 \
        reader_load   \
    }

/* The capture program, and the maps that readers share with it. */
struct reader_host {
    struct kernel_access kernel;
    int program_fd, stages_fd, readings_fd;
};

struct asked_reader {
    const struct reader *reader;
    void *table; /* NULL until it is loaded. */
    struct error *refusal;
    VECTOR(char) requests;
};

struct readers {
    bool has_host;
    struct reader_host host;
    const struct error *refusal; /* Why there is no host. Not owned. */
    VECTOR(struct asked_reader) asked;
    uint32_t loaded;
};

void readers_connect(struct readers *readers, struct reader_host host);
void readers_deinit(struct readers *readers);

/* Returns why @reader cannot run, once that is known. The error lasts as long as the set. */
const struct error *readers_post(struct readers *readers, const struct reader *reader, const void *request);

void readers_apply(struct readers *readers);
