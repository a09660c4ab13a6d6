/* The samples of the coming seconds, for a request that waits for them. */
#pragma once

#include "daemon/pipeline/live_history.h"

/* Gathers the samples of the coming @duration. Once that has passed, cut, and then await. */
void live_history_subscribe(const struct live_history *history, struct subscription *subscription,
                            int64_t duration);
void live_history_unsubscribe(const struct live_history *history, struct subscription *subscription);

/* Ends the slice that is being sampled, so that whole slices add up to the time that was asked for. */
void live_history_cut(const struct live_history *history);

/* Returns false if @subscription still lacks samples after @timeout. */
bool live_history_await(const struct live_history *history, const struct subscription *subscription,
                        int64_t timeout);
