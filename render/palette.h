/* A palette picks a family of colours for each frame, and the frame's name picks the shade. */
#pragma once

#include "lib/profile/profile.h"

typedef uint32_t color; /* 0xRRGGBB */

struct gradient {
    color top, bottom;
};

struct palette;

/* NULL names the default, "kind". Returns NULL for an unknown name. */
const struct palette *palette_find(const char *name);
/* The palette called @name, or if that is NULL, the one for the kind of profile. */
const struct palette *palette_choose(const char *name, const struct profile *profile);

bool palette_shows_kinds(const struct palette *palette);

/* The name of the background that suits @palette. */
const char *palette_usual_background(const struct palette *palette);
bool palette_background(const char *name, struct gradient *gradient);

/* The same in every run and release, so that graphs can be compared by eye. */
uint32_t palette_shade(const char *name);

/* @waker is set above the "--" frame that joins a sleeper's stack to its waker's. */
color palette_color(const struct palette *palette, const struct frame *frame, const char *name, bool waker,
                    uint32_t shade);

/* From blue at -1 through near white to red at 1. */
color palette_change_color(double change);
