/* Puts a shift into words: its function, path, owner and beginning. Private to lib/explain. */
#pragma once

#include "lib/explain/shifts.h"

struct finding finding_describe(struct change_tree *tree, const struct shift *shift, struct report *report);
