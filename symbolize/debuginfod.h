/* Downloads debug files from the servers in DEBUGINFOD_URLS. Without that, nothing is asked. */
#pragma once

#include "lib/elf/image.h"

/* Returns the file's path in the client's cache, or NULL. The caller frees it. */
char *debuginfod_fetch(const struct build_id *id);
