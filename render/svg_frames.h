/* The graph itself. svg.c writes the page around it. */
#pragma once

#include "render/svg_text.h"

void svg_write_frames(const struct svg *svg);
