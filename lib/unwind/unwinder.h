/*
 * An unwinder turns a sample's registers and stack copy into user frames. It walks by cached
 * rules, runs DWARF expressions for hard frames, and follows frame pointers where code has no unwind
 * entry or the copy ends. It stops rather than guess, and says why it stopped.
 *
 * One thread owns an unwinder.
 */
#pragma once

#include "lib/process/process_table.h"
#include "lib/source/event.h"

enum unwind_method {
    UNWIND_CACHED,
    UNWIND_FRAME_POINTERS, /* Only the chain that the kernel followed. It needs no stack copy. */
    UNWIND_LIBUNWIND,      /* libunwind for every frame that has an unwind entry: the reference in tests. */
};

enum stack_end {
    STACK_COMPLETE,
    STACK_TOO_DEEP,
    STACK_LARGER_THAN_COPY,
    STACK_NOT_COPIED, /* Its memory was not resident. */
    STACK_NO_UNWIND_ENTRY,
    STACK_NO_FRAME_POINTER,
    STACK_GENERATED_CODE,
    STACK_NO_FILE,
    STACK_INVALID,
    STACK_32_BIT,
    STACK_KERNEL_TOO_DEEP,
    STACK_GO_BEHIND_C,
    STACK_GO_TOO_DEEP,
    STACK_RUNTIME_FRAME,
    STACK_RUNTIME_UNPORTED,
    STACK_LUA_TOO_DEEP,
    STACK_FILE_STALLED,
    STACK_NO_DESCRIPTORS,
    STACK_MAPPINGS_UNKNOWN,
    STACK_END_COUNT,
};

enum {
    MAX_USER_FRAMES = 4096
};

struct user_frame {
    struct module *module; /* NULL in anonymous or unmapped memory. */
    uint64_t address;      /* Its ELF address, or else its run-time one. A caller's is inside its call. */
    bool is_generated;     /* In anonymous memory, or interpreted. */
    bool is_inlined;       /* Into the next frame. */

    /* What a runtime knows of it. A frame with a name is not looked up in its module. */
    uint32_t line;
    const char *name, *file;
};

/* What runtimes have to say about a sample's process, for the quality report. */
struct stack_notes {
    struct stack_note {
        const char *cause, *remedy;
    } items[4];
    size_t count;
};

struct user_stack {
    enum stack_end end;
    struct stack_notes notes;
    size_t count;
    struct user_frame frames[MAX_USER_FRAMES]; /* Innermost first. */
};

struct unwinder;

/* With @live it may read the target's memory, where the sample's own copy falls short. */
struct unwinder *unwinder_create(enum unwind_method method, bool live);
void unwinder_destroy(struct unwinder *unwinder);

/* The registers that a sample must carry, for perf_event_attr. */
uint64_t unwinder_register_mask(void);

/* Where a sample that has registers was, in user space. */
uint64_t unwinder_sampled_address(const struct sample *sample);

/* @sample has registers. The result lasts until the next walk. */
const struct user_stack *unwinder_walk(struct unwinder *unwinder, const struct thread *thread,
                                       const struct sample *sample, int64_t time);

/* Call it about once a second, to keep the caches within their budgets. */
void unwinder_sweep(struct unwinder *unwinder, int64_t now);
