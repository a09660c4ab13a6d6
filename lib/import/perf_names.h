/* Turns the frames of `perf script` into a profile's, with the names that stackcollapse-perf.pl gives them.
 */
#pragma once

#include "lib/import/importer.h"
#include "lib/import/perf_line.h"

/* Adds one frame, or several if it has inlined calls, to the stack being read. Overwrites its symbol. */
void perf_names_push(struct importer *importer, const struct perf_frame *parsed, bool is_java);
