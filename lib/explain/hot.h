/* Finds what is hot although it did not change. Private to lib/explain. */
#pragma once

#include "lib/explain/change_tree.h"

void hot_functions_add(struct report *report, const struct change_tree *tree, bool hides_own_work);
