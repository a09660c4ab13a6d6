/* What `smolder status` prints. */
#include "daemon/http/status_formats.h"
#include "lib/base/scope.h"
#include "lib/base/time_range.h"
#include "render/quality_report.h"

#define SECONDS_A_DAY 86400.0

enum {
    LATEST_SPANS_SHOWN = 5,
    USUAL_BACKLOG = 3,
    LATEST_INCIDENTS_SHOWN = 5,
};

static void begin_line(struct sink *sink, const char *title)
{
    sink_printf(sink, "%-11s", title);
}

/* Text that others wrote, and then the end of the line. */
static void end_line_with(struct sink *sink, const char *text)
{
    sink_printable(sink, text);
    sink_byte(sink, '\n');
}

static void write_waits(const struct sampler_report *sampler, struct sink *sink)
{
    begin_line(sink, "Waits");
    if (sampler->look_frequency) {
        sink_printf(sink, "each thread's state, at %g Hz\n", sampler->look_frequency);
        return;
    }
    sink_string(sink, "none: ");
    end_line_with(sink, sampler->waits_reason);
    SCOPED_FREE char *remedy = string_copy(sampler->waits_remedy);
    for (char *rest = remedy, *line; (line = strsep(&rest, "\n")) && *line;) {
        begin_line(sink, "");
        end_line_with(sink, line);
    }
}

static void write_uncounted(const struct profile *uncounted, struct sink *sink)
{
    vector_for_each (note, &uncounted->notes) {
        begin_line(sink, note == uncounted->notes.items ? "Counters" : "");
        sink_printable(sink, profile_string(uncounted, note->cause));
        sink_string(sink, ". ");
        end_line_with(sink, profile_string(uncounted, note->remedy));
    }
}

static void write_sampling(const struct status *status, struct sink *sink)
{
    const struct status_source *source = status->source;
    begin_line(sink, "Daemon");
    sink_printf(sink, "smolderd " SMOLDER_VERSION ", pid %d, up %s\n", getpid(),
                format_duration(status->uptime).text);
    begin_line(sink, "Target");
    sink_printable(sink, status->sampler.target);
    sink_printf(sink, "%s, at %lld Hz, saved every %s\n",
                status->sampler.target_exited ? ", which has exited" : "",
                (long long)status->sampler.frequency, format_duration(status->sampler.window).text);
    begin_line(sink, "Capture");
    sink_printf(sink, "%s: ", status->sampler.capture);
    end_line_with(sink, status->sampler.capture_reason);
    write_waits(&status->sampler, sink);
    write_uncounted(&status->uncounted, sink);
    begin_line(sink, "Serving");
    if (source->tcp_address)
        sink_printf(sink, "%s and ", source->tcp_address);
    end_line_with(sink, source->socket_path);
}

static void write_coverage(const struct status *status, struct sink *sink)
{
    const struct span *spans = status->history.covered.items;
    size_t count = status->history.covered.count,
           first = count > LATEST_SPANS_SHOWN ? count - LATEST_SPANS_SHOWN : 0;
    begin_line(sink, "Coverage");
    if (!count)
        sink_string(sink, status->survey_problem ? "unknown\n" : "nothing yet\n");
    if (first)
        sink_printf(sink, "%s to %s, with %zu gaps\n", format_time(spans[0].start).text,
                    format_time(spans[first].end).text, first);
    for (size_t i = first + (first > 0); i < count; i++) {
        if (i)
            begin_line(sink, "");
        sink_printf(sink, "%s to %s (%s)\n", format_time(spans[i].start).text, format_time(spans[i].end).text,
                    format_duration(spans[i].end - spans[i].start).text);
    }
}

static void write_disk(const struct status *status, struct sink *sink)
{
    const struct history_survey *history = &status->history;
    const struct history_limits *limits = &status->writer.limits;
    begin_line(sink, "Disk");
    sink_printf(sink, "%s of %s in ", format_size((double)history->bytes).text,
                format_size((double)limits->max_disk).text);
    end_line_with(sink, status->source->history->directory);
    begin_line(sink, "Retention");
    if (history->bytes_per_second > 0)
        sink_printf(sink, "%s projected at %s a day, and ", format_duration(status->projected_retention).text,
                    format_size(history->bytes_per_second * SECONDS_A_DAY).text);
    sink_printf(sink, "%s at most\n", format_duration(limits->retain).text);
}

static void write_incidents(const struct status *status, struct sink *sink)
{
    size_t count = status->incidents.count;
    begin_line(sink, "Incidents");
    if (!count) {
        sink_string(sink, "none\n");
        return;
    }
    sink_printf(sink, "%zu in ", count);
    sink_printable(sink, status->source->history->directory);
    sink_string(sink, "/incidents\n");
    for (size_t i = count > LATEST_INCIDENTS_SHOWN ? count - LATEST_INCIDENTS_SHOWN : 0; i < count; i++) {
        begin_line(sink, "");
        sink_printf(sink, "%s.smol  ", status->incidents.items[i].name.text);
        end_line_with(sink, status->incidents.items[i].summary);
    }
}

static void write_cost(const struct status *status, struct sink *sink)
{
    double used = (double)status->cost.cpu_time;
    begin_line(sink, "CPU");
    sink_printf(sink, "%s, which is %.2f%% of one CPU", format_duration(status->cost.cpu_time).text,
                100 * used / (double)status->uptime);
    if (status->writer.sampled_time > 0)
        sink_printf(sink, " and %.2f%% of the time sampled", 100 * used / status->writer.sampled_time);
    sink_byte(sink, '\n');
    begin_line(sink, "Memory");
    sink_printf(sink, "%s, and %s of rings in the kernel\n", format_size((double)status->cost.memory).text,
                format_size((double)status->sampler.ring_bytes).text);
}

static void write_push(const struct pusher_report *pusher, struct sink *sink)
{
    if (!*pusher->server)
        return;
    begin_line(sink, "Push");
    sink_printf(sink, "%s sent, %s queued, %s dropped, to ", format_count(pusher->sent).text,
                format_count(pusher->queued).text, format_count(pusher->dropped).text);
    end_line_with(sink, pusher->server);
}

static void write_problem(struct sink *sink, const char *lead, const char *text)
{
    begin_line(sink, "Problem");
    sink_string(sink, lead);
    end_line_with(sink, text);
}

static void write_problems(const struct status *status, struct sink *sink)
{
    const struct writer_report *writer = &status->writer;
    for (enum stage stage = STAGE_EVENTS; stage < STAGES; stage++) {
        SCOPED_FREE char *lead = string_format("%s: ", stage_name(stage));
        if (status->health.problems[stage])
            write_problem(sink, lead, status->health.problems[stage]->message);
    }
    if (status->queued_slices > USUAL_BACKLOG)
        write_problem(sink,
                      "slices that wait to be named and saved: ", format_count(status->queued_slices).text);
    if (*writer->spool_problem)
        write_problem(sink, "", writer->spool_problem);
    if (writer->unsaved_windows)
        write_problem(sink, "windows that wait in memory: ", format_count(writer->unsaved_windows).text);
    if (writer->dropped.windows)
        write_problem(sink, "windows that were never saved: ", format_count(writer->dropped.windows).text);
    if (status->survey_problem)
        write_problem(sink, "", status->survey_problem->message);
    if (status->history.damaged_segments)
        write_problem(sink, "damaged segments, whose sound windows are still read: ",
                      format_count(status->history.damaged_segments).text);
    if (*status->pusher.problem)
        write_problem(sink, "cannot push: ", status->pusher.problem);
}

void status_write_text(const struct status *status, struct sink *sink)
{
    write_sampling(status, sink);
    write_coverage(status, sink);
    write_disk(status, sink);
    write_incidents(status, sink);
    write_cost(status, sink);
    write_push(&status->pusher, sink);
    write_problems(status, sink);
    begin_line(sink, "Quality");
    SCOPED(profile_deinit) struct profile totals;
    profile_init(&totals);
    memcpy(totals.quality, status->writer.quality, sizeof(totals.quality));
    totals.audit = status_audit(status);
    quality_report_write_summary(&totals, sink);
    sink_byte(sink, '\n');
    if (status->latest.notes.count) {
        sink_string(sink, "\nIn the latest window: ");
        quality_report_write(&status->latest, sink);
    }
}
