/*
 * The parts of the HTML viewer, for a page that mounts it and fetches profiles itself.
 * render_html() joins them into one file. web/viewer.js says how to mount it.
 */
#pragma once

#include "render/render.h"

/* One ES module, which exports mountViewer(). */
void html_write_script(struct sink *sink);
void html_write_style(struct sink *sink);

/* Joins the text of several ES @modules into one scope. */
void html_write_modules(const char *modules, bool keep_exports, struct sink *sink);
