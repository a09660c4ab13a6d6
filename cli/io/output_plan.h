/* Shared by output_plan.c, which makes a plan, and output.c, which carries it out. */
#pragma once

#include "cli/io/output.h"

#define PALETTE_PATH "palette.map"
#define PALETTE_SEPARATOR "->"

/* Returns the format called @name, or that called @fallback if there is none. */
const struct export_format *output_format_or(const char *name, const char *fallback);

bool output_is_for_browser(const struct output *output);

/* $TMPDIR, or /tmp. */
const char *output_scratch_folder(void);

/* Creates an empty file with a new name in @folder, and returns its path or NULL. The caller frees it. */
char *output_create_unique(const char *folder, const struct export_format *format);
