/* Takes from the calling process all that the helper can do without. */
#pragma once

#include <stdbool.h>

/*
 * Afterwards it is not root, has no capabilities, has a limit on memory, and can do little but
 * use the files that it is handed. Returns false if it could not give its capabilities up.
 */
bool confine_process(void);
