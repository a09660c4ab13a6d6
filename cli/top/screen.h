/* The interactive screen of `top`: what is selected and filtered, the keys, and the drawing. */
#pragma once

#include "lib/profile/view.h"

struct screen;

/* Takes over the terminal. Filters that the user types are added to @view. */
struct error *screen_create(struct view *view, struct screen **screen);
void screen_destroy(struct screen *screen);

/* @profile is borrowed until the next call, and may be NULL. @status may be too. */
void screen_show(struct screen *screen, const struct profile *profile, const char *status);

/* Acts on the keys that are waiting, and on a change of size. Returns false when the user quits. */
bool screen_read_keys(struct screen *screen);

bool screen_is_paused(const struct screen *screen);
