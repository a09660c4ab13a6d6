/* A metric over time, from the totals that each window holds beside its stacks. */
#include "daemon/http/answers.h"
#include "daemon/http/timeline.h"
#include "lib/base/scope.h"
#include "lib/base/time_range.h"

#define USUAL_READ (3600 * SECOND)
#define SHORTEST_READ (60 * SECOND)

enum {
    USUAL_BUCKETS = 400,
    MAX_BUCKETS = 5000,
    DEFAULT_SERIES = 10,
    MAX_SERIES = 100,
};

struct timeline_query {
    struct time_range_options times;
    struct view view;
    const struct timeline_metric *metric; /* Or NULL. */
    int64_t step;
    size_t limit;
};

static void timeline_query_deinit(struct timeline_query *query)
{
    view_deinit(&query->view);
}

static struct error *set_view_option(struct view *view, const char *name, const char *value)
{
    const struct option_spec *spec = view_option_specs;
    while (strcmp(spec->name, name) != 0)
        spec++;
    return spec->set((char *)view + spec->offset, value);
}

static struct error *set_only(void *view, const char *value)
{
    return set_view_option(view, "only", value);
}

static struct error *set_by(void *field, const char *value)
{
    struct view *view = field;
    TRY(set_view_option(view, "by", value));
    return view->roots.count == 1 ? NULL : error_usage("a timeline takes one label, such as comm");
}

static struct error *set_limit(void *field, const char *value)
{
    char *end;
    unsigned long limit = strtoul(value, &end, 10);
    if (*end || limit < 1 || limit > MAX_SERIES)
        return error_usage("'%s' is not a number from 1 to %d", value, MAX_SERIES);
    *(size_t *)field = limit;
    return NULL;
}

/* Of the view's options, only those that need no stacks. */
static const struct option_spec specs[] = {
    {"metric", 0, "NAME", NULL, timeline_metric_set, offsetof(struct timeline_query, metric)},
    {"only", 0, "KEY=GLOB", NULL, set_only, offsetof(struct timeline_query, view)},
    {"by", 0, "KEY", NULL, set_by, offsetof(struct timeline_query, view)},
    {"step", 0, "DURATION", NULL, option_set_duration, offsetof(struct timeline_query, step)},
    {"limit", 0, "N", NULL, set_limit, offsetof(struct timeline_query, limit)},
    {0},
};

/* A multiple of the usual window lengths, so that buckets come out even. */
static int64_t choose_step(int64_t length)
{
    static const int seconds[] = {1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600, 10800, 21600, 86400};
    for (size_t i = 0; i < ARRAY_LENGTH(seconds); i++)
        if (length / (seconds[i] * SECOND) <= USUAL_BUCKETS)
            return seconds[i] * SECOND;
    return length / USUAL_BUCKETS;
}

static struct error *add_range(struct request *request, const struct view *view, struct span range,
                               struct timeline *timeline)
{
    char cpu[] = "cpu", *keys[] = {timeline->key ? view->roots.items[0] : NULL, cpu};
    struct view wanted = *view;
    wanted.roots.items = keys;
    wanted.roots.count = timeline->metric == cpu_metric ? ARRAY_LENGTH(keys) : timeline->key != NULL;
    struct smol_selection selection = {.stream = timeline->metric->stream,
                                       .range = range,
                                       .keep_times = true,
                                       .totals_only = true,
                                       .labels_for = &wanted};
    SCOPED(profile_deinit) struct profile windows;
    profile_init(&windows);
    TRY(request_read_history(request, selection, &windows));
    timeline_add(timeline, &windows, view);
    return NULL;
}

/* Days of a large host do not fit a query's memory at once, so they are read in pieces that do. */
static struct error *fill(struct request *request, const struct view *view, struct span left,
                          struct timeline *timeline)
{
    int64_t piece = USUAL_READ + (left.end - left.start) / USUAL_BUCKETS;
    while (left.start < left.end) {
        struct span range = {left.start, piece < left.end - left.start ? left.start + piece : left.end};
        struct error *error = add_range(request, view, range, timeline);
        if (!error) {
            left.start = range.end;
        } else if (request->status == MHD_HTTP_CONTENT_TOO_LARGE && piece > SHORTEST_READ) {
            error_destroy(error);
            request->status = 0;
            piece /= 4;
        } else {
            return error;
        }
        if (timeline_memory(timeline) > MAX_QUERY_BYTES)
            return request_refuse(
                request, MHD_HTTP_CONTENT_TOO_LARGE,
                error_remedy(error_create("%s has too many values in that range", timeline->key),
                             "Ask for a shorter range or another label."));
    }
    return NULL;
}

/* A week is drawn finely while history holds only a day of it. */
static struct error *skip_to_history(const struct live_history *history, struct span *range)
{
    SCOPED(history_survey_deinit) struct history_survey survey = {0};
    TRY(live_history_survey(history, &survey));
    if (survey.covered.count && survey.covered.items[0].start > range->start)
        range->start = survey.covered.items[0].start;
    return NULL;
}

struct error *route_timeline(struct request *request)
{
    SCOPED(timeline_query_deinit) struct timeline_query query = {.limit = DEFAULT_SERIES};
    const struct option_group groups[] = {
        {NULL, time_range_option_specs, &query.times, false}, {NULL, specs, &query, false}, {0}};
    TRY(request_parse(request, groups));
    const char *usual_key = (query.metric ? query.metric : cpu_metric)->usual_key;
    if (usual_key && !query.view.roots.count)
        TRY(set_by(&query.view, usual_key));
    struct time_range range;
    TRY(time_range_resolve(&query.times, clock_realtime(), &range));
    int64_t length = range.end - range.start;
    if (query.step && length / query.step > MAX_BUCKETS)
        return error_remedy(error_usage("that step makes more than %d buckets", MAX_BUCKETS),
                            "Use a longer one, or leave it out.");

    struct span stored = {range.start, range.end};
    TRY(skip_to_history(request->history, &stored));
    SCOPED(timeline_deinit) struct timeline timeline;
    timeline_init(&timeline, (struct span){range.start, range.end},
                  query.step ? query.step : choose_step(stored.end - stored.start),
                  usual_key ? query.view.roots.items[0] : NULL);
    if (query.metric)
        timeline_choose_metric(&timeline, query.metric);
    TRY(fill(request, usual_key ? &query.view : &(struct view){0}, stored, &timeline));
    request->content_type = "application/json";
    timeline_write_json(&timeline, query.limit, &request->body);
    return NULL;
}
