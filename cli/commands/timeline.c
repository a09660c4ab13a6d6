#include <langinfo.h>
#include <locale.h>
#include <sys/ioctl.h>

#include "cli/commands.h"
#include "cli/io/input_range.h"
#include "cli/io/origin.h"
#include "cli/usage.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/profile/merge.h"
#include "lib/profile/quality.h"
#include "lib/store/coverage.h"
#include "lib/timeline/output.h"
#include "lib/timeline/query.h"

enum {
    USUAL_LINES = 40,
    MAX_BUCKETS = 50000,
    USUAL_COLUMNS = 80,
    MAX_COLUMNS = 1000,
};

static const char usage[] =
    "Usage: smolder timeline [FILE | --since TIME --until TIME] [OPTION...]\n\n"
    "Draws a metric over time, from a recording or from smolderd's history, by default its\n"
    "last five minutes. With --focus, it also lists when the matching functions ran.\n\n"
    "  smolder timeline --since 1h --by unit\n"
    "  smolder timeline --metric rss --since 1d --comm java\n"
    "  smolder timeline profile.smol --focus keysCommand --step 100ms";

struct chart {
    struct origin origin;
    struct timeline_query query;
    bool as_json;
    struct profile file, header;
    struct timeline timeline;
};

static void chart_deinit(struct chart *chart)
{
    timeline_deinit(&chart->timeline);
    profile_deinit(&chart->header);
    profile_deinit(&chart->file);
    origin_deinit(&chart->origin);
}

static const struct option_spec format_specs[] = {
    {"format", 0, "text|json", "A chart (the default), or what /v1/timeline answers", option_set_is_json, 0},
    {0},
};

/* The whole file is read, so that times can count from its start. */
static struct error *read_file(struct chart *chart)
{
    struct origin *origin = &chart->origin;
    origin->input.sample_times = true;
    TRY(input_read(&origin->input, &origin->path, 1, &chart->file));
    struct span whole = profile_extent(&chart->file);
    if (whole.start <= 0 || whole.start >= whole.end)
        return error_remedy(
            error_create("%s does not say when its samples were taken", origin->path),
            "Use a .smol file of smolder record, a perf.data, perf script's output, JFR or JSON.");
    struct span range;
    TRY(input_range_resolve(&origin->times, &chart->file, origin->path, &range));
    profile_merge_header(&chart->header, &chart->file);
    return timeline_of_profile(&chart->timeline, &chart->query, &origin->view, range, &chart->file);
}

static struct error *read_stream(void *source, const struct smol_selection *selection,
                                 struct profile *profile)
{
    return fetch_range(source, selection, profile);
}

static struct error *read_stored(struct chart *chart, struct span stored)
{
    struct origin *origin = &chart->origin;
    return timeline_of_history(&chart->timeline, &chart->query, &origin->view, origin->range, stored,
                               (struct stream_reader){read_stream, &origin->history}, &chart->header);
}

/* Asking for the whole range brings the error that says what history does cover. */
static struct error *explain_emptiness(struct chart *chart, struct span range)
{
    struct smol_selection selection = {
        .stream = chart->timeline.metric.stream, .range = range, .totals_only = true};
    TRY(fetch_range(&chart->origin.history, &selection, &chart->file));
    return error_remedy(error_create("history has nothing in that range yet"), "Try again in a moment.");
}

/* A counter that the host lacks must not pass for zero. */
static void warn_if_not_counted(const struct chart *chart)
{
    const struct profile *header = &chart->header;
    const struct timeline_metric *metric = &chart->timeline.metric;
    if (metric->stream != HISTORY_COUNTERS || timeline_metric_source(metric, header).position >= 0)
        return;
    vector_for_each (note, &header->notes)
        if (!quality_note_is_damage(header, note))
            warning_print(error_remedy(error_create("%s", profile_string(header, note->cause)), "%s",
                                       profile_string(header, note->remedy)));
}

static struct error *read_history(struct chart *chart)
{
    struct span range = {chart->origin.range.start, chart->origin.range.end};
    TRY(read_stored(chart, range));
    if (!chart->timeline.buckets.count)
        return explain_emptiness(chart, range);
    /* A day is drawn finely while history holds only a minute of it. */
    struct span stored = span_cut(profile_extent(&chart->header), range);
    if (timeline_query_step(&chart->query, stored.end - stored.start) < chart->timeline.buckets.step) {
        timeline_deinit(&chart->timeline);
        profile_deinit(&chart->header);
        profile_init(&chart->header);
        TRY(read_stored(chart, stored));
    }
    fetch_print_warnings(&chart->header, range, chart->origin.now);
    warn_if_not_counted(chart);
    return chart->timeline.buckets.count ? NULL : explain_emptiness(chart, range);
}

/* In a pipe to a pager, stderr is still the terminal. */
static int count_columns(void)
{
    const char *given = getenv("COLUMNS");
    long columns = given ? strtol(given, NULL, 10) : 0;
    struct winsize size = {0};
    if (columns <= 0 && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0)
        ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    return columns > 0 && columns <= MAX_COLUMNS ? (int)columns : size.ws_col ? size.ws_col : USUAL_COLUMNS;
}

/* The heading is to name what is drawn, not the windows that were read for it. */
static void narrow_header(struct chart *chart)
{
    struct span drawn = span_join(chart->timeline.buckets.items[0].span,
                                  chart->timeline.buckets.items[chart->timeline.buckets.count - 1].span);
    size_t kept = 0;
    vector_for_each (window, &chart->header.spans)
        if (span_is_selected(*window, drawn))
            chart->header.spans.items[kept++] = span_cut(*window, drawn);
    chart->header.spans.count = kept;
    if (chart->origin.range.exact)
        coverage_mark_range(&chart->header, (struct span){chart->origin.range.start, chart->origin.range.end},
                            true);
}

static void write_text(struct chart *chart, struct sink *sink)
{
    if (!chart->origin.path)
        narrow_header(chart);
    if (chart->timeline.metric.usual_key) {
        SCOPED_FREE char *filters = view_describe_filters(&chart->origin.view);
        if (*filters)
            profile_set_attribute(&chart->header, ATTRIBUTE_FILTER, filters);
    }
    struct timeline_text_style style = {
        .limit = chart->query.limit,
        .columns = count_columns(),
        .is_ascii = !setlocale(LC_CTYPE, "") || !text_equals(nl_langinfo(CODESET), "UTF-8"),
        .file_start = profile_extent(&chart->file).start,
    };
    timeline_write_text(&chart->timeline, &chart->header, style, sink);
}

struct error *command_timeline(int argc, char **argv, int *exit_status)
{
    (void)exit_status;
    SCOPED(chart_deinit) struct chart chart = {.query = {TIMELINE_QUERY_DEFAULTS, .has_fine_steps = true}};
    origin_init(&chart.origin);
    profile_init(&chart.file);
    profile_init(&chart.header);
    const struct option_group groups[] = {
        {"Chart", timeline_option_specs, &chart.query, false},
        {NULL, format_specs, &chart.as_json, false},
        ORIGIN_OPTION_GROUPS(&chart.origin),
        {0},
    };
    SCOPED(command_line_deinit) struct command_line line = {.groups = groups};
    TRY(usage_parse(&line, usage, argc, argv));
    if (line.help)
        return NULL;
    TRY(origin_choose(&chart.origin, line.operands.items, line.operands.count));
    chart.query.max_buckets = MAX_BUCKETS;
    if (!chart.as_json)
        chart.query.usual_buckets = USUAL_LINES;
    TRY(chart.origin.path ? read_file(&chart) : read_history(&chart));

    SCOPED(sink_deinit) struct sink sink;
    sink_init_fd(&sink, STDOUT_FILENO);
    chart.timeline.names_metric = true;
    if (chart.as_json)
        timeline_write_json(&chart.timeline, chart.query.limit, &sink);
    else
        write_text(&chart, &sink);
    return sink_flush(&sink, "standard output");
}
