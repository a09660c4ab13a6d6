/* Runs a recorder on a thread of its own, so that naming frames and drawing never cost a sample. */
#pragma once

#include "lib/collect/recorder.h"

struct live_sampler;

struct error *live_sampler_create(const struct recorder_options *options, int64_t interval,
                                  struct live_sampler **sampler);
void live_sampler_destroy(struct live_sampler *sampler);

/* Readable when there is a window to take. */
int live_sampler_fd(const struct live_sampler *sampler);

/* Returns the sealed window, or NULL. Until it is taken, the next one goes on growing. */
struct window *live_sampler_take(struct live_sampler *sampler, bool *target_exited);
