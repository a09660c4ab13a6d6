/* The first half of applying a view: which rows it keeps. */
#pragma once

#include "lib/profile/view.h"

/* Returns one flag for each row. The caller frees it. */
bool *view_select_rows(const struct view *view, const struct profile *profile);

bool view_keeps_span(const struct view *view, struct span span);
