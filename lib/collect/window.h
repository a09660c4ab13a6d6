/*
 * A window is the samples of one stretch of time, as bare addresses, with the files that
 * can name them. The collector fills it and seals it. After that it never changes, and any
 * one thread may resolve it into a finished profile.
 */
#pragma once

#include "lib/base/hash_map.h"
#include "lib/process/module.h"
#include "symbolize/symbolizer.h"

/*
 * Every window has this value, so that truncated and nameless samples can be counted. Time on the CPU has it
 * first. Other kinds have it last, and their finished profiles leave it out.
 */
#define VALUE_SAMPLES "samples"

enum {
    SCHEMA_MAX_VALUES = 4
};

/* What the samples of one kind of profile carry. */
struct sample_schema {
    struct {
        const char *name, *unit;
        bool is_audited; /* It is CPU time in nanoseconds, and its sum outside idling is what was sampled. */
    } values[SCHEMA_MAX_VALUES]; /* The default first. */
    const char *label;           /* The key of each sample's own label, or NULL. */
    const char *loss_remedy;     /* What to do about a full ring, or NULL for the usual advice. */
};

DEFINE_HASH_MAP(module_id_map, module_id)

struct window {
    /* A [truncated] root holds the module responsible, and its enum stack_end in place of a line. */
    struct profile profile;
    VECTOR(struct module *) modules; /* Held. One for each of the profile's module ids. */
    struct module_id_map module_ids; /* By serial. */
    VECTOR(struct kernel_symbol) kernel_symbols;
};

struct window *window_create(void);
void window_destroy(struct window *window);

/* Its span, value types, notes, attributes, quality counters and audit. */
const struct profile *window_header(const struct window *window);
size_t window_bytes(const struct window *window);

/* Returns 0 for NULL. */
module_id window_add_module(struct window *window, struct module *module);
void window_add_kernel_symbol(struct window *window, struct kernel_symbol symbol);

/* Fills @profile, which is newly initialized, with named frames, every label and the quality notes. */
void window_resolve(const struct window *window, struct symbolizer *symbolizer, struct profile *profile);
