#include "daemon/http/status_formats.h"
#include "daemon/http/time_zone.h"
#include "lib/base/scope.h"
#include "render/quality_report.h"

static void write_seconds(struct json *json, const char *key, int64_t duration)
{
    json_number(json, key, (double)duration / SECOND);
}

static void write_health(const struct health *health, struct json *json)
{
    json_begin_object(json, "stages");
    for (enum stage stage = STAGE_EVENTS; stage < STAGES; stage++)
        json_string(json, stage_name(stage),
                    health->problems[stage] ? health->problems[stage]->message : NULL);
    json_end_object(json);
}

static void write_history(const struct status *status, struct json *json)
{
    const struct history_survey *history = &status->history;
    const struct writer_report *writer = &status->writer;
    json_begin_object(json, "history");
    json_string(json, "directory", status->source->history->directory);
    json_begin_array(json, "covered");
    vector_for_each (span, &history->covered) {
        json_begin_object(json, NULL);
        json_time(json, "start", span->start);
        json_time(json, "end", span->end);
        json_end_object(json);
    }
    json_end_array(json);
    json_time(json, "closed_until", status_closed_until(status));
    json_number(json, "bytes", (double)history->bytes);
    json_number(json, "max_bytes", (double)writer->limits.max_disk);
    json_number(json, "bytes_per_second", history->bytes_per_second);
    write_seconds(json, "retain_seconds", writer->limits.retain);
    write_seconds(json, "projected_retention_seconds", status->projected_retention);
    json_number(json, "segments", (double)history->segments);
    json_number(json, "damaged_segments", (double)history->damaged_segments);
    json_number(json, "saved_windows", (double)writer->saved_windows);
    json_number(json, "unsaved_windows", (double)writer->unsaved_windows);
    json_number(json, "queued_slices", (double)status->queued_slices);
    json_number(json, "dropped_windows", (double)writer->dropped.windows);
    json_string_or_null(json, "problem",
                        status->survey_problem ? status->survey_problem->message : writer->problem);
    json_end_object(json);
}

/* The counters are since the start, and the notes say what is wrong now. */
static void write_quality(const struct status *status, struct json *json)
{
    struct profile shown = status->latest;
    memcpy(shown.quality, status->writer.quality, sizeof(shown.quality));
    shown.audit = status_audit(status);
    quality_report_write_json(&shown, json);
}

static void write_waits(const struct sampler_report *sampler, struct json *json)
{
    json_begin_object(json, "waits");
    json_number(json, "frequency", sampler->look_frequency);
    json_string_or_null(json, "reason", sampler->waits_reason);
    json_string_or_null(json, "remedy", sampler->waits_remedy);
    json_end_object(json);
}

static void write_uncounted(const struct profile *uncounted, struct json *json)
{
    json_begin_array(json, "uncounted");
    vector_for_each (note, &uncounted->notes) {
        json_begin_object(json, NULL);
        json_string(json, "cause", profile_string(uncounted, note->cause));
        json_string_or_null(json, "remedy", profile_string(uncounted, note->remedy));
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_cost(const struct status *status, struct json *json)
{
    json_begin_object(json, "cost");
    write_seconds(json, "cpu_seconds", status->cost.cpu_time);
    json_number(json, "sampled_cpu_seconds", status->writer.sampled_time / SECOND);
    json_number(json, "memory_bytes", (double)status->cost.memory);
    json_number(json, "ring_bytes", (double)status->sampler.ring_bytes);
    json_number(json, "open_files", (double)status->cost.open_files);
    json_end_object(json);
}

static void write_push(const struct pusher_report *pusher, struct json *json)
{
    if (!*pusher->server) {
        json_null(json, "push");
        return;
    }
    json_begin_object(json, "push");
    json_string(json, "server", pusher->server);
    json_number(json, "sent", (double)pusher->sent);
    json_number(json, "queued", (double)pusher->queued);
    json_number(json, "dropped", (double)pusher->dropped);
    json_number(json, "failures", (double)pusher->failures);
    json_string_or_null(json, "problem", pusher->problem);
    json_end_object(json);
}

static void write_incidents(const struct status *status, struct json *json)
{
    json_begin_array(json, "incidents");
    vector_for_each (incident, &status->incidents) {
        SCOPED_FREE char *path =
            incident_path(status->source->history->directory, incident->name.text, ".smol");
        json_begin_object(json, NULL);
        json_string(json, "name", incident->name.text);
        json_time(json, "began", incident->began);
        json_string(json, "summary", incident->summary);
        json_string(json, "profile", incident->has_profile ? path : NULL);
        json_number(json, "bytes", (double)incident->bytes);
        json_end_object(json);
    }
    json_end_array(json);
}

void status_write_json(const struct status *status, struct sink *sink)
{
    struct json json = {.sink = sink};
    json_begin_object(&json, NULL);
    json_string(&json, "version", SMOLDER_VERSION);
    json_number(&json, "pid", getpid());
    json_time(&json, "now", clock_realtime());
    time_zone_write_json(clock_realtime(), &json, "time_zone");
    write_seconds(&json, "uptime_seconds", status->uptime);
    json_bool(&json, "sampling", status->sampling);
    write_health(&status->health, &json);
    json_string(&json, "target", status->sampler.target);
    json_bool(&json, "target_exited", status->sampler.target_exited);
    json_string(&json, "capture", status->sampler.capture);
    json_string(&json, "capture_reason", status->sampler.capture_reason);
    json_number(&json, "frequency", (double)status->sampler.frequency);
    write_seconds(&json, "window_seconds", status->sampler.window);
    json_string(&json, "socket", status->source->socket_path);
    json_string(&json, "listen", status->source->tcp_address);
    write_waits(&status->sampler, &json);
    write_uncounted(&status->uncounted, &json);
    write_history(status, &json);
    write_quality(status, &json);
    write_incidents(status, &json);
    write_cost(status, &json);
    write_push(&status->pusher, &json);
    json_end_object(&json);
}
