#include "daemon/pipeline/live_subscription.h"

#include "daemon/pipeline/sampler.h"

void live_history_subscribe(const struct live_history *history, struct subscription *subscription,
                            int64_t duration)
{
    recent_subscribe(&history->recent[HISTORY_CPU], subscription, duration);
    sampler_request_cut(history->sampler);
}

void live_history_cut(const struct live_history *history)
{
    sampler_request_cut(history->sampler);
}

bool live_history_await(const struct live_history *history, const struct subscription *subscription,
                        int64_t timeout)
{
    return recent_wait(&history->recent[HISTORY_CPU], subscription->until, clock_monotonic() + timeout);
}

void live_history_unsubscribe(const struct live_history *history, struct subscription *subscription)
{
    recent_unsubscribe(&history->recent[HISTORY_CPU], subscription);
}
