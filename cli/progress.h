/* One line on the terminal that shows how a recording is going. Anywhere else it prints nothing. */
#pragma once

#include "lib/profile/profile.h"

struct progress {
    bool visible;
    int64_t duration; /* Or 0 if the end is not known. */
    int64_t shown_at;
};

void progress_start(struct progress *progress, const char *target, int64_t duration);
void progress_update(struct progress *progress, int64_t elapsed, const struct profile *profile);
void progress_finish(struct progress *progress);
