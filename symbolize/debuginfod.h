/* Downloads debug files from the servers in DEBUGINFOD_URLS. Without that, nothing is asked. */
#pragma once

#include "lib/elf/image.h"

/*
 * Returns the file's path in the client's cache, or NULL. The caller frees it. After a stall it
 * sets @resume_time, and asks nothing until then, so a silent server does not cost a wait for each file.
 */
char *debuginfod_fetch(const struct build_id *id, int64_t *resume_time);
