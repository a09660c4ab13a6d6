#include "daemon/pipeline/live_history.h"

#include <errno.h>

#include "daemon/pipeline/sampler.h"
#include "lib/profile/timing.h"
#include "lib/store/coverage.h"

bool live_history_catch_up(const struct live_history *history, int64_t time, int64_t timeout)
{
    /* The last slice seems to end in the future if the clock has been set back since. */
    int64_t named_until = recent_end(&history->recent[HISTORY_CPU]);
    if (time && time <= named_until && named_until <= clock_realtime())
        return true;
    int64_t requested_at = sampler_request_cut(history->sampler);
    return recent_wait(&history->recent[HISTORY_CPU], requested_at, requested_at + timeout);
}

/* The writer will make the folder again. Until then, what is in memory is all there is. */
static struct error *unless_deleted(struct error *error)
{
    if (!error || error->code != ENOENT)
        return error;
    error_destroy(error);
    return NULL;
}

/* The windows in memory may reach the disk meanwhile. The mark keeps them from counting twice. */
struct error *live_history_read(const struct live_history *history, const struct smol_selection *selection,
                                struct profile *profile)
{
    SCOPED(unsaved_list_deinit) struct unsaved_list windows = {0};
    struct history_mark mark = recent_copy(&history->recent[selection->stream], selection, &windows);
    if (selection->sample_times)
        profile_keep_times(profile);
    TRY(unless_deleted(history_read_to_mark(history->directory, mark, selection, profile)));
    vector_for_each (window, &windows) {
        coverage_note_overlap(profile, window->span);
        TRY(unsaved_window_read(window, selection, profile));
    }
    return NULL;
}

static struct error *survey_live(const struct live_history *history, enum history_stream stream,
                                 bool is_whole, struct history_survey *survey)
{
    /* Memory first, so that a window that is saved meanwhile is seen in one or both. */
    SCOPED(history_survey_deinit) struct history_survey in_memory = {0};
    recent_add_coverage(&history->recent[stream], &in_memory);
    TRY(unless_deleted(is_whole ? history_survey(history->directory, survey)
                                : history_survey_stream(history->directory, stream, survey)));
    vector_for_each (span, &in_memory.covered)
        vector_push(&survey->covered, *span);
    survey->covered.count = coverage_join(survey->covered.items, survey->covered.count);
    return NULL;
}

struct error *live_history_survey_stream(const struct live_history *history, enum history_stream stream,
                                         struct history_survey *survey)
{
    return survey_live(history, stream, false, survey);
}

struct error *live_history_survey(const struct live_history *history, struct history_survey *survey)
{
    return survey_live(history, HISTORY_CPU, true, survey);
}
