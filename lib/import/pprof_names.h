/* Some profilers, such as tcmalloc, write pprof files that hold addresses and no names. */
#pragma once

#include "lib/import/importer.h"

/*
 * Names the frames of importer->profile that have only a module and an offset in its file. A file is
 * used if its build id is the one recorded. With none recorded, --binary stands for the first module.
 */
struct error *pprof_name_frames(struct importer *importer);
