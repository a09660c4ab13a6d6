/* What a flame graph shows, in counts: its boxes, and how each has changed in a differential profile. */
#pragma once

#include "render/drawing.h"
#include "render/layout.h"

struct flame {
    const struct profile *profile; /* The one that the boxes refer to. */
    struct layout layout;
    double base;    /* 100%: the profile's total, or --total. */
    double extent;  /* The full width. */
    double minimum; /* Smaller stacks have no box. */
    uint32_t depth; /* Of the deepest box. */
    double *totals; /* For each stack. */

    /*
     * Widths are the "after" value, which leaves no room for code that is gone. Its stacks
     * follow, from box @first_vanished on, under a root of their own and as wide as they were.
     */
    size_t first_vanished;
    double *total_before; /* For each stack, as are the next two. NULL unless differential. */
    /* What colours a box: the change in its self time, or in all of it if the stacks are reversed. */
    double *change, *vanished_change;
    double largest_change;

    struct profile reversed;
};

/* @pixels is the full width. */
void flame_init(struct flame *flame, const struct profile *profile, const struct drawing *drawing,
                double pixels);
void flame_deinit(struct flame *flame);

static inline bool flame_has_vanished(const struct flame *flame, const struct box *box)
{
    return (size_t)(box - flame->layout.boxes.items) >= flame->first_vanished;
}
