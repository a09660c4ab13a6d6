/* An SVG that is being written, and how text and numbers go into it. */
#pragma once

#include "render/palette.h"
#include "render/search_index.h"

enum {
    SVG_MARGIN = 10,
    SVG_TEXT_PADDING = 3,
};

struct svg {
    struct sink *sink;
    struct drawing drawing; /* With every default filled in. */
    const struct palette *palette;
    struct flame flame;
    struct search_index index;
    bool utf8;
    double top, bottom; /* Of the graph. */
};

/* Writes up to @limit characters, fit for both XML text and quoted attributes. */
void svg_write_some_text(const struct svg *svg, const char *text, size_t length, size_t limit);
void svg_write_text(const struct svg *svg, const char *text);

/* Writes ` NAME="VALUE"`. */
void svg_write_attribute(const struct svg *svg, const char *name, const char *value);
void svg_write_length(const struct svg *svg, const char *name, double pixels);
