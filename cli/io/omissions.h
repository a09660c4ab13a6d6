/* Says why an output is empty, or lacks what the user most likely wanted. */
#pragma once

#include "lib/profile/view.h"

/* Returns a warning, or NULL if @view of @profile needs none. */
struct error *explain_omissions(const struct profile *profile, const struct view *view, bool offers_children);

/* Only the warning that --children would show much more, or NULL. */
struct error *suggest_children(const struct profile *profile, const struct view *view);
