#include "lib/source/perf/throttle.h"

#include <math.h>

uint64_t throttle_pass_sample(struct throttle *throttle, int64_t time, uint64_t period, int64_t tick)
{
    double pause = (double)(time - throttle->sampled_at), held_back = 0;
    if (period)
        throttle->pace = (double)period;
    if (throttle->is_paused) {
        /* Beyond one tick, the target was not running. */
        double missed = throttle->pace > 0 ? fmin(pause - throttle->pace, (double)tick) / throttle->pace : 1;
        throttle->remainder = modf(throttle->remainder + fmax(missed, 0), &held_back);
    } else if (pause > 0 && pause < (double)tick) {
        throttle->pace = throttle->pace > 0 ? (7 * throttle->pace + pause) / 8 : pause;
    }
    throttle->is_paused = throttle->began;
    throttle->began = false;
    throttle->sampled_at = time;
    return (uint64_t)held_back;
}
