/*
 * A saved sample is one sample of a test workload, with all that its walk read: the process's mappings, and
 * pieces of its memory and files. It is walked again with no process, privilege or toolchain.
 *
 * Pieces are kept in pages whose other bytes are zero. So a replay depends on which bytes the walker uses,
 * and not on the order or size of its reads. tests/samples makes them.
 */
#pragma once

#include "lib/base/hash_map.h"
#include "lib/unwind/unwinder.h"

enum {
    SAVED_PAGE_BYTES = 4096
};

DEFINE_HASH_MAP(saved_pages, uint8_t *) /* By page number. */
DEFINE_HASH_MAP(saved_names, char *)    /* By ELF address. */

typedef VECTOR(uint8_t) saved_bytes;

struct saved_module {
    char *name;         /* Without its folder. */
    uint64_t file_size; /* 0 if it had no file. */
    struct saved_pages file;
    struct saved_names functions; /* As the symbolizer named the frames. */
};

struct saved_mapping {
    uint64_t start, end, offset;
    uint64_t module_plus_one;
};

/* Zeroed, it is empty. */
struct saved_sample {
    bool is_main_thread, stack_is_cut, stack_has_holes;
    bool has_exited; /* So none of its memory could be read. */
    size_t red_zone; /* The first bytes of @stack. */
    saved_bytes registers, user_chain, stack, interpreter;
    VECTOR(struct saved_module) modules;
    VECTOR(struct saved_mapping) mappings;
    struct saved_pages memory;
};

void saved_sample_deinit(struct saved_sample *saved);

/* Copies what the walker uses of @sample. */
void saved_sample_take(struct saved_sample *saved, const struct sample *sample);

void saved_pages_write(struct saved_pages *pages, uint64_t address, const void *bytes, size_t size);

/* Returns the count of bytes, which stops short at a page that is missing. */
size_t saved_pages_read(const struct saved_pages *pages, uint64_t address, void *bytes, size_t size);

/* Both return false on failure. */
bool saved_sample_write(const struct saved_sample *saved, const char *path);
bool saved_sample_read(struct saved_sample *saved, const char *path);

/* A process that is made from a saved sample. It must not move. */
struct sample_replay {
    const struct saved_sample *saved;
    struct target_reader reader;
    struct unwinder *unwinder;
    VECTOR(struct module *) modules;
    struct process process;
    int64_t time;
    size_t reads; /* Of its memory. */
};

void sample_replay_init(struct sample_replay *replay, const struct saved_sample *saved);
void sample_replay_deinit(struct sample_replay *replay);

/* Walks the sample, a little later each time. Returns the text of saved_sample_describe(). */
char *sample_replay_walk(struct sample_replay *replay);

/*
 * One line for each frame, outermost first, and then one for each note. @modules has the module for each
 * of @saved's. The caller frees the result.
 */
char *saved_sample_describe(const struct saved_sample *saved, struct module *const *modules,
                            const struct user_stack *stack);
