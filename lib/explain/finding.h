/* Puts a cause into words: its function, path, owner and beginning. Private to lib/explain. */
#pragma once

#include "lib/explain/causes.h"

struct finding finding_describe(struct change_tree *tree, const struct cause *cause, struct report *report);
