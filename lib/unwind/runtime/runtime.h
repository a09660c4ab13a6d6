/*
 * A runtime is a managed language's machinery, as the walker sees it. Each is one module or folder
 * here, with one `struct runtime` that registry.c lists. For each sample of a process that it knows:
 *
 *     begin    once
 *     enter    for each frame. It may name the frame, add others beside it, and claim it.
 *     step     for each frame that it claimed. The others are left to the native walker.
 *     finish   once, with the whole stack
 *
 * All but attach and detach may be NULL. They work on the walk through lib/unwind/walk.h.
 *
 * The target runs on, so its memory is newer than the sample, may be changing and is never
 * trusted. Bound every loop and table, and give no name rather than a doubtful one. Replays
 * have no runtimes.
 */
#pragma once

#include "lib/unwind/walk.h"

struct runtime {
    /*
     * Returns its state for @thread's process, or NULL if that does not use this runtime. It is then
     * asked again whenever the process has mapped another file, so saying no has to be cheap.
     */
    void *(*attach)(const struct thread *thread);

    /* The process has been idle for a while, or states take too much room. It may be attached again. */
    void (*detach)(void *state);

    /* The bytes that @state holds. */
    size_t (*memory)(const void *state);

    /* Strings in frames and notes must last until the next begin, so this is where to empty caches. */
    void (*begin)(void *state, struct walk *walk);

    /*
     * The walk has just added its current frame, as native code. Returns true to claim it, which
     * also hides it from later runtimes and keeps the kernel's frame-pointer chain from taking over.
     */
    bool (*enter)(void *state, struct walk *walk);

    /*
     * Turns the walk's registers into the caller's: its return address, its stack pointer and any
     * others that are known. On failure it may set the walk's @failure to say why.
     */
    enum step_result (*step)(void *state, struct walk *walk);

    /* May still add or change frames, and how the stack ended. */
    void (*finish)(void *state, struct walk *walk, enum stack_end *end);
};

/* The first mapping of a file whose base name matches the glob @pattern, or NULL. */
const struct mapping *runtime_find_mapping(const struct process *process, const char *pattern);

/* Reads the process as it is now. Returns the count of bytes, which stops short at an unmapped page. */
size_t runtime_read(const struct thread *thread, uint64_t address, void *bytes, size_t size);

/* Slower, but safe at an address that may lie in a mapped file on a stalled file system. */
size_t runtime_read_anywhere(const struct thread *thread, uint64_t address, void *bytes, size_t size);
