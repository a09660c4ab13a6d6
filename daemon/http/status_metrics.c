/* Prometheus's text format. */
#include "daemon/http/status_formats.h"
#include "lib/base/text.h"
#include "lib/store/retention.h"

struct metric {
    const char *name, *help; /* A name that ends in _total is a counter. */
    double value;
};

static double seconds(int64_t duration)
{
    return (double)duration / SECOND;
}

void status_write_metrics(const struct status *status, struct sink *sink)
{
    const struct writer_report *writer = &status->writer;
    const struct pusher_report *pusher = &status->pusher;
    const uint64_t *quality = writer->quality;
    struct span extent = status_extent(status);
    const struct metric metrics[] = {
        {"sampling", "Whether samples get all the way from the kernel to the disk.", status->sampling},
        {"frequency_hertz", "Samples a second on each CPU.", (double)status->sampler.frequency},
        {"uptime_seconds", "Time since the daemon started.", seconds(status->uptime)},
        {"samples_total", "Samples taken and kept.", (double)quality[QUALITY_SAMPLES]},
        {"samples_lost_total", "Samples dropped by a full ring, queue or disk, or missing.",
         (double)quality[QUALITY_LOST]},
        {"samples_throttled_total", "Samples that the kernel held back.", (double)quality[QUALITY_THROTTLED]},
        {"samples_truncated_total", "Samples with an incomplete stack.", (double)quality[QUALITY_TRUNCATED]},
        {"samples_nameless_total", "Samples that end in a nameless frame.",
         (double)quality[QUALITY_NAMELESS]},
        {"sampled_cpu_seconds_total", "CPU time that the samples stand for.", writer->sampled_time / SECOND},
        {"audit_sampled_cpu_seconds_total", "CPU time of the target that was sampled, idle time left out.",
         seconds((int64_t)writer->audit.sampled)},
        {"audit_missed_cpu_seconds_total", "CPU time that the target used besides, by the kernel's count.",
         seconds((int64_t)writer->audit.missed)},
        {"audit_dropped_cpu_seconds_total", "Sampled CPU time in windows that could never be written.",
         seconds((int64_t)writer->dropped.cpu_time)},
        {"windows_saved_total", "Windows written to history.", (double)writer->saved_windows},
        {"windows_dropped_total", "Windows that could never be written.", (double)writer->dropped.windows},
        {"windows_unsaved", "Windows that wait in memory for the disk.", (double)writer->unsaved_windows},
        {"queued_slices", "Sealed slices that wait to be named and saved.", (double)status->queued_slices},
        {"history_write_failures_total", "Failed attempts to write history.", (double)writer->write_failures},
        {"history_bytes", "Disk space that history takes.", (double)status->history.bytes},
        {"history_limit_bytes", "Disk space that history may take.", (double)writer->limits.max_disk},
        {"history_damaged_segments", "Segments known to be damaged.",
         (double)status->history.damaged_segments},
        {"history_oldest_timestamp_seconds", "When history starts.", seconds(extent.start)},
        {"history_newest_timestamp_seconds", "When history ends.", seconds(extent.end)},
        {"history_projected_retention_seconds", "How far back history will reach at its present growth.",
         seconds(status->projected_retention)},
        {"cpu_seconds_total", "CPU time of the daemon and its helpers.", seconds(status->cost.cpu_time)},
        {"memory_bytes", "Summed PSS of the daemon and its helpers.", (double)status->cost.memory},
        {"ring_bytes", "Kernel memory in sample rings.", (double)status->sampler.ring_bytes},
        {"open_files", "File descriptors that the daemon holds.", (double)status->cost.open_files},
        {"push_sent_total", "Uploads that the server accepted.", (double)pusher->sent},
        {"push_failures_total", "Attempts to upload that failed.", (double)pusher->failures},
        {"push_dropped_total", "Uploads that were refused or waited too long.", (double)pusher->dropped},
        {"push_queued", "Uploads that wait to be sent.", (double)pusher->queued},
    };
    for (const struct metric *metric = metrics; metric < metrics + ARRAY_LENGTH(metrics); metric++) {
        sink_printf(sink, "# HELP smolder_%s %s\n# TYPE smolder_%s %s\nsmolder_%s ", metric->name,
                    metric->help, metric->name, text_ends_with(metric->name, "_total") ? "counter" : "gauge",
                    metric->name);
        sink_number(sink, metric->value);
        sink_byte(sink, '\n');
    }
    sink_string(sink, "# HELP smolder_stage_failing Whether samples stop at that stage.\n"
                      "# TYPE smolder_stage_failing gauge\n");
    for (enum stage stage = STAGE_EVENTS; stage < STAGES; stage++)
        sink_printf(sink, "smolder_stage_failing{stage=\"%s\"} %d\n", stage_name(stage),
                    status->health.problems[stage] != NULL);
    sink_string(sink, "# HELP smolder_build_info The version of Smolder.\n# TYPE smolder_build_info gauge\n"
                      "smolder_build_info{version=\"" SMOLDER_VERSION "\"} 1\n");
}
