/*
 * Target memory is the walker's only way into a sampled process, beyond what the sample itself carries.
 * Its reader is passed in, and also tells the time, so a test can record a walk and replay it exactly.
 *
 * Each process has an allowance of reads, which its samples refill, so that none can keep the collector
 * to itself. A read beyond that fails like any other.
 */
#pragma once

#include "lib/process/process_table.h"

struct target_memory;

struct target_reader {
    /* As target_memory_read_some(). It sets @memory's @has_exited or @is_stalled if that is why it failed. */
    size_t (*read)(struct target_memory *memory, uint64_t address, void *bytes, size_t size);
    int64_t (*now)(void *context);
    void *context;
    bool is_live; /* Its pids are this host's, so /proc knows them too. */
};

/* Reads running processes, and never waits long for one. */
extern const struct target_reader live_target_reader;

/* For samples whose processes are gone. Every read fails. */
extern const struct target_reader absent_target_reader;

/* Of one process. */
struct target_memory {
    const struct target_reader *reader;
    size_t reads_left;
    int64_t answered_at; /* When the live reader last saw that reads do not hang, or 0. */

    /* Of the sample that is being walked. */
    const struct thread *thread;
    bool has_exited, is_stalled;
};

void target_memory_init(struct target_memory *memory, const struct target_reader *reader);

/* Readies it for a sample of @thread. */
void target_memory_begin(struct target_memory *memory, const struct thread *thread);

/* Reads the process as it is now. Returns the count of bytes, which stops short at an unmapped page. */
size_t target_memory_read_some(struct target_memory *memory, uint64_t address, void *bytes, size_t size);

static inline bool target_memory_read(struct target_memory *memory, uint64_t address, void *bytes,
                                      size_t size)
{
    return target_memory_read_some(memory, address, bytes, size) == size;
}

/* Slower, but safe at an address that may lie in a mapped file on a stalled file system. */
size_t target_memory_read_anywhere(struct target_memory *memory, uint64_t address, void *bytes, size_t size);

/* Gives 0 on failure. */
uint64_t target_memory_word(struct target_memory *memory, uint64_t address);

/* Reads a C string, cut to fit. It is empty on failure. */
void target_memory_text(struct target_memory *memory, uint64_t address, char *text, size_t size);

/* Takes one read from the allowance, for other work that takes about as long. Returns false if it is spent.
 */
bool target_memory_spend(struct target_memory *memory);

/* Whether a failed read may have been sound, so that nothing should be concluded from it. */
static inline bool target_memory_is_cut_off(const struct target_memory *memory)
{
    return memory->has_exited || memory->is_stalled || !memory->reads_left;
}

/* The time that a read would now see, on the clock of samples. */
static inline int64_t target_memory_now(const struct target_memory *memory)
{
    return memory->reader->now(memory->reader->context);
}
