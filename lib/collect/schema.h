/* A schema says what the samples of one kind of profile carry. */
#pragma once

#include <stdbool.h>

#define VALUE_SAMPLES "samples"

enum {
    SCHEMA_MAX_VALUES = 4
};

struct sample_schema {
    struct {
        const char *name, *unit;
        bool is_audited; /* It is CPU time in nanoseconds, and its sum outside idling is what was sampled. */
    } values[SCHEMA_MAX_VALUES]; /* The default first. */
    const char *label;           /* The key of each sample's own label, or NULL. */
    const char *loss_remedy;     /* What to do about a full ring, or NULL for the usual advice. */
};
