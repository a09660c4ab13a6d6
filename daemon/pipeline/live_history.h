/*
 * History up to this moment: the files, the open window, and any windows that are not saved yet.
 * It is all that routes and incidents see of the pipeline's samples. Any thread may use it.
 */
#pragma once

#include "daemon/pipeline/recent.h"

struct live_history {
    const char *directory;

    /* Its own. */
    struct recent *recent; /* One for each stream. */
    struct sampler *sampler;
};

/* As history_read(). Call live_history_catch_up() first. */
struct error *live_history_read(const struct live_history *history, const struct smol_selection *selection,
                                struct profile *profile);

/*
 * Waits until the samples up to @time on the wall clock have been named. Zero stands for now.
 * Returns false if that takes longer than @timeout.
 */
bool live_history_catch_up(const struct live_history *history, int64_t time, int64_t timeout);

/* As history_survey() and its kin, but what is covered includes the windows that are still in memory. */
struct error *live_history_survey_stream(const struct live_history *history, enum history_stream stream,
                                         struct history_survey *survey);
struct error *live_history_survey(const struct live_history *history, struct history_survey *survey);
