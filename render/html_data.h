/* A profile as the HTML viewer reads it. */
#pragma once

#include "render/render.h"

/* The JSON that mountViewer() takes. It is a renderer like the others, and safe inside a script element. */
void html_write_data(const struct profile *profile, const struct drawing *drawing, struct sink *sink);
