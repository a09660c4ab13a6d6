#include "daemon/http/status.h"

#include "lib/base/scope.h"
#include "lib/profile/merge.h"
#include "lib/store/retention.h"

static void init_latest(struct status *status, struct writer *writer)
{
    SCOPED(profile_deinit) struct profile counters;
    profile_init(&counters);
    profile_init(&status->latest);
    profile_init(&status->uncounted);
    writer_copy_latest(writer, HISTORY_COUNTERS, &counters);
    writer_copy_latest(writer, HISTORY_CPU, &status->latest);
    profile_merge_own_remarks(&status->uncounted, &counters, &status->latest);
}

void status_init(struct status *status, const struct status_source *source)
{
    struct pipeline *pipeline = source->pipeline;
    *status = (struct status){.source = source,
                              .uptime = clock_monotonic() - source->started_at,
                              .queued_slices = slice_queue_count(&pipeline->queue),
                              .sampler = sampler_report(pipeline->sampler),
                              .writer = writer_report(pipeline->writer),
                              .pusher = pusher_report(source->pusher),
                              .cost = own_cost_measure()};
    health_init(&status->health, pipeline);
    status->sampling = health_failing_stage(&status->health) == STAGES;
    if (status->health.disk_is_hung) {
        status->survey_problem = error_create("history is not surveyed while saving has stalled");
    } else {
        status->survey_problem = live_history_survey(source->history, &status->history);
        incident_list_init(&status->incidents, source->history->directory);
    }
    status->projected_retention = history_projected_retention(&status->history, status->writer.limits);
    init_latest(status, pipeline->writer);
}

void status_deinit(struct status *status)
{
    health_deinit(&status->health);
    history_survey_deinit(&status->history);
    error_destroy(status->survey_problem);
    incident_list_deinit(&status->incidents);
    profile_deinit(&status->latest);
    profile_deinit(&status->uncounted);
}

struct cpu_audit status_audit(const struct status *status)
{
    struct cpu_audit audit = status->writer.audit;
    uint64_t dropped = status->writer.dropped.cpu_time; /* Some may be from the previous run. */
    return (struct cpu_audit){audit.sampled > dropped ? audit.sampled - dropped : 0, audit.missed + dropped};
}

struct span status_extent(const struct status *status)
{
    const struct span *spans = status->history.covered.items;
    size_t count = status->history.covered.count;
    return count ? (struct span){spans[0].start, spans[count - 1].end} : (struct span){0};
}

int64_t status_closed_until(const struct status *status)
{
    int64_t end = profile_extent(&status->latest).end;
    return end ? end : clock_realtime() - (clock_monotonic() - status->source->started_at);
}
