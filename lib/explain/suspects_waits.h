/* Finds the threads that are held up, among all that merely rest. Private to lib/explain. */
#pragma once

#include "lib/explain/suspects.h"

void suspects_add_waits(struct lineup *lineup);
