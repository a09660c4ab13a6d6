/* The state for one process that runs HotSpot. Private to this folder. */
#pragma once

#include "lib/unwind/runtime/hotspot/sites.h"

struct jvm {
    struct vm vm;
    enum vm_status status;
    int64_t loaded_at;
    char version_note[64];
    uint64_t call_stub_return;
    struct site_cache sites;

    /* The walk in progress. */
    struct site site;   /* Of the current frame. */
    size_t sure_frames; /* How many frames came before the first step that was a guess, or 0. */
    struct {
        uint64_t pc, stack_pointer;
        struct site site;
    } caller; /* The last answer of jvm_caller_site(). */
};

/* Steps over the current frame, which is in generated code. */
enum step_result jvm_step(struct jvm *jvm, struct walk *walk);

/* Finds where a compiled frame really is, if its return address was replaced to deoptimize it. */
struct site jvm_caller_site(struct jvm *jvm, const struct walk *walk, uint64_t pc, uint64_t stack_pointer);

/* Reads the word at @slot from the frame pointer of the current frame, which is interpreted. */
bool jvm_read_slot(const struct walk *walk, int slot, uint64_t *value);
