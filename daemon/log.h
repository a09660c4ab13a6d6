/* The daemon's log is stderr. When that is the journal, each line carries its priority. */
#pragma once

#include "lib/base/error.h"

PRINTF_LIKE(1) void log_info(const char *format, ...);

/* Both destroy their argument, which may be NULL. */
void log_warning(struct error *warning);
void log_error(struct error *error);
