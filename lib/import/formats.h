/* Every input format. Each is defined in the file of its name. */
#pragma once

#include "lib/import/importer.h"

extern const struct import_format folded_format, folded_single_format;
