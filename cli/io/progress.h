/* One line on the terminal that shows how a recording is going. Anywhere else it prints nothing. */
#pragma once

#include "lib/profile/profile.h"

struct progress {
    bool visible;
    bool shares_terminal; /* With a command, whose output must not be touched. */
    int64_t duration;     /* Or 0 if the end is not known. */
    int64_t shown_at;
    int width; /* Of the longest text so far. */
};

void progress_start(struct progress *progress, const char *target, int64_t duration, bool shares_terminal);
void progress_update(struct progress *progress, int64_t elapsed, const struct profile *profile);
void progress_finish(struct progress *progress);
