#include "lib/collect/rate_governor.h"

enum {
    LASTING_SECONDS = 3,
    CALM_SECONDS = 60,
    MAX_HALVINGS = 4
};

bool rate_governor_update(struct rate_governor *governor, uint64_t lost)
{
    bool lossy = lost > governor->lost_before;
    governor->lost_before = lost;
    governor->lossy_seconds = lossy ? governor->lossy_seconds + 1 : 0;
    governor->calm_seconds = lossy ? 0 : governor->calm_seconds + 1;
    if (governor->lossy_seconds >= LASTING_SECONDS && governor->halvings < MAX_HALVINGS)
        governor->halvings++;
    else if (governor->calm_seconds >= CALM_SECONDS && governor->halvings)
        governor->halvings--;
    else
        return false;
    governor->lossy_seconds = governor->calm_seconds = 0;
    return true;
}
