/*
 * An interpreter keeps its frames on the heap, where no copy of the stack reaches. A reader is a runtime's
 * BPF code (programs/walker.h), which notes them at the instant of each sample. During a walk, the runtime
 * posts a watch that tells it about the process. The clock's program gets a reader only then, after the merge
 * has emitted. The other kinds' programs have them all.
 */
#pragma once

#include <stdbool.h>

#include "lib/base/vector.h"
#include "lib/source/bpf/loader.h"
#include "lib/source/bpf/programs/watch_table.h"
#include "lib/source/event.h"

struct reader {
    struct bpf_loader loader;            /* Always READER_LOADER. */
    char name[16];                       /* As in NAME.bpf.c. */
    const char *feature;                 /* For errors: "showing ... functions". */
    const void *(*object)(size_t *size); /* NAME_bpf__elf_bytes */
    size_t watch_size;
    bool is_per_stack; /* A watch holds for one thread's stack, and not for the whole process. */
};

struct error *reader_load(const struct bpf_loader *loader, const struct bpf_order *order,
                          struct bpf_fds *made);
#define READER_LOADER \
    {                 \
        reader_load   \
    }

/*
 * Has @reader run with @watch for later samples of that process and its forks. Returns why it cannot, once
 * that is known. The error lasts as long as the sample's source.
 */
const struct error *readers_post(const struct sample *sample, const struct reader *reader, const void *watch);

/* The clock's program, and the maps that readers share with it. */
struct reader_host {
    struct kernel_access kernel;
    int program_fd, stages_fd, readings_fd, watches_fd;
    __u64 *has_readers; /* NULL if the program has them all. */
};

struct asked_reader {
    const struct reader *reader;
    bool is_loaded;
    struct error *refusal;
};

/* Those of one source. Zeroed, it takes no watches. */
struct readers {
    struct watch_bucket *watches;
    const struct error *refusal; /* Why it has none. Not owned. */
    struct reader_host host;
    VECTOR(struct asked_reader) asked;
    uint32_t loaded;
    uint64_t posts; /* Watches that were taken, so far. */
};

struct error *readers_connect(struct readers *readers, struct reader_host host);

/* For a program with programs/every_reader.h. @watches_fd is -1 if the kernel took it only without them. */
struct error *readers_connect_built_in(struct readers *readers, int watches_fd);

void readers_deinit(struct readers *readers);

/* Loads those that have been asked for. */
void readers_load(struct readers *readers);
