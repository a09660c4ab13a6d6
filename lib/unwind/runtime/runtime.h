/*
 * A runtime is a managed language's machinery, as the walker sees it. Each is one folder here, with one
 * `struct runtime` that registry.c lists. It comes to know a process in three stages:
 *
 *     probe    once for each module: does this file hold the runtime?
 *     learn    What the probe returns is kept, and serves every process that maps that module.
 *     attach   once for each such process, to make its state
 *
 * Then, for each sample of that process:
 *
 *     begin    once
 *     enter    for each frame. It may name the frame, add others beside it, and claim it.
 *     step     for each frame that it claimed. The others are left to the native walker.
 *     finish   once, with the whole stack
 *
 * All but attach may be NULL. They work on the walk through lib/unwind/walk.h.
 *
 * Read files only through a module's image, and the process and the clock only through its target memory.
 * A walk can then be replayed. The target runs on, so its memory is newer than the sample, may be changing
 * and is never trusted. Bound every loop and table, and give no name rather than a doubtful one.
 */
#pragma once

#include "lib/elf/exports.h"
#include "lib/unwind/walk.h"

enum {
    MAX_RUNTIME_ENDS = 4
};

struct runtime {
    /*
     * Returns what it learned, or NULL if @module does not hold this runtime. Every module is offered, even
     * one with no file, so saying no has to be cheap. If a read fails meanwhile, it is asked again later.
     *
     * The result may grow during walks. It serves the processes of other users too, so what comes from one
     * process's memory may only be a hint for the next. It outlives @module, which it does not hold.
     */
    void *(*probe)(const struct module *module, const struct elf_exports *exports);

    /* Frees that, once no process is attached by it. The default is free(). */
    void (*forget)(void *learned);
    size_t (*learned_bytes)(const void *learned);

    /*
     * No module gives it away in advance. It is then offered every process, with no @learned or @mapping,
     * and a module is probed only when runtime_learned() asks.
     */
    bool is_anywhere;

    /*
     * Returns its state for the process of @memory, where the module that gave @learned is at @mapping.
     * The first two outlast the state. After NULL, it is asked again when the process has mapped a file.
     */
    void *(*attach)(struct target_memory *memory, void *learned, const struct mapping *mapping);

    /* The module has gone, the process is idle, or states take too much room. The default is free(). */
    void (*detach)(void *state);
    size_t (*state_bytes)(const void *state);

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

    /* Or NULL. It is asked for through the sample's readers, and what it notes comes with later samples. */
    const struct reader *reader;

    /* Its own reasons for a stack to end short of the root. */
    struct stack_note ends[MAX_RUNTIME_ENDS];
};

/* The end that stands for @runtime's own reason at @position. */
enum stack_end runtime_end(const struct runtime *runtime, unsigned position);

/* What @runtime has learned of any @module in the walk's process, or NULL. It lasts for the walk. */
void *runtime_learned(struct walk *walk, const struct runtime *runtime, const struct module *module);

/* Whether the base name of @module's file matches the glob @pattern. */
bool runtime_file_is(const struct module *module, const char *pattern);
