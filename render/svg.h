/* Shared by the parts of the SVG renderer: svg.c writes the page, and svg_frames.c the graph on it. */
#pragma once

#include "render/flame.h"
#include "render/palette.h"

enum {
    SVG_MARGIN = 10,
    SVG_TEXT_PADDING = 3,
};

struct svg {
    struct sink *sink;
    struct drawing drawing; /* With every default filled in. */
    const struct palette *palette;
    struct flame flame;
    bool utf8;
    double top, bottom; /* Of the graph. */
};

/* Writes up to @limit characters, fit for both XML text and quoted attributes. */
void svg_write_some_text(const struct svg *svg, const char *text, size_t length, size_t limit);
void svg_write_text(const struct svg *svg, const char *text);

/* Writes ` NAME="VALUE"`. */
void svg_write_attribute(const struct svg *svg, const char *name, const char *value);
void svg_write_length(const struct svg *svg, const char *name, double pixels);

void svg_write_frames(const struct svg *svg);
void svg_write_narrow_frames(const struct svg *svg);
