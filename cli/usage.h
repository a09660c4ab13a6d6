#pragma once

#include "lib/base/options.h"

/* Prints a command's --help on stdout. */
void usage_print(const char *synopsis_and_description, const struct option_group *groups);

/* Prints "smolder: warning: ..." and its remedy on stderr, and destroys @warning, which may be NULL. */
void warning_print(struct error *warning);
