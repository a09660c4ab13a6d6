#include "lib/explain/inquiry.h"

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/explain/baseline.h"
#include "lib/explain/report_build.h"

#define DEFAULT_PERIOD (60 * SECOND)
#define LOOK_BACK (3600 * SECOND)
#define LEAD_IN (600 * SECOND)

const struct option_spec baseline_option_specs[] = {
    {"baseline-since", 0, "TIME", "Start of the baseline (default: the latest calm stretch)",
     option_set_string, offsetof(struct inquiry_options, baseline_since)},
    {"baseline-until", 0, "TIME", "End of the baseline", option_set_string,
     offsetof(struct inquiry_options, baseline_until)},
    {0},
};

static bool is_given(const char *text)
{
    return text && *text;
}

static struct error *resolve_period(const struct time_range_options *options, int64_t now,
                                    struct span *period)
{
    struct time_range range;
    TRY(time_range_resolve(options, now, &range));
    bool has_start = is_given(options->since) || is_given(options->at);
    *period = (struct span){has_start ? range.start : range.end - DEFAULT_PERIOD, range.end};
    return NULL;
}

/* Given one end, it is as long as the period, but does not run into it. */
static struct error *resolve_baseline(const struct inquiry_options *options, int64_t now, struct span period,
                                      struct span *baseline)
{
    struct time_range range;
    struct time_range_options given = {.since = options->baseline_since, .until = options->baseline_until};
    TRY(error_prefix(time_range_resolve(&given, now, &range), "the baseline"));
    int64_t length = period.end - period.start;
    *baseline = (struct span){is_given(given.since) ? range.start : range.end - length, range.end};
    if (!is_given(given.until)) {
        baseline->end = baseline->start + length;
        if (baseline->start < period.start && baseline->end > period.start)
            baseline->end = period.start;
    }
    return NULL;
}

static struct error *not_covered(const char *what, struct span range)
{
    return error_remedy(error_create("history does not cover the %s, %s to %s", what,
                                     format_time(range.start).text, format_time(range.end).text),
                        "'smolder status' shows what is covered.");
}

static struct error *choose_baseline(const struct inquiry_options *options, const struct view *view,
                                     struct history_reader reader, struct span *period, struct span *baseline)
{
    SCOPED(profile_deinit) struct profile totals;
    profile_init(&totals);
    TRY(reader.read(reader.context, (struct span){period->start - LOOK_BACK, period->end}, true, &totals));
    if (profile_extent(&totals).end <= period->start)
        return not_covered("period", *period);
    /* Totals have no stacks, so only the filters on labels apply. */
    struct view labels_only = {.filters.items = view->filters.items, .filters.count = view->filters.count};
    SCOPED(view_result_deinit) struct view_result busy = {0};
    TRY(view_filter(&labels_only, &totals, &busy));
    bool may_shorten = !is_given(options->period.at);
    if (baseline_choose(&busy.profile, may_shorten, period, baseline))
        return NULL;
    bool has_earlier = totals.spans.items[0].end <= period->start;
    return error_remedy(error_create("there is no %shistory before %s to compare with",
                                     has_earlier ? "complete " : "", format_time(period->start).text),
                        "Wait for another window, or choose one with --baseline-since and --baseline-until.");
}

static void inquiry_init(struct inquiry *inquiry)
{
    *inquiry = (struct inquiry){0};
    profile_init(&inquiry->profile[BEFORE]);
    profile_init(&inquiry->profile[AFTER]);
}

static struct error *compare(struct inquiry *inquiry, const struct view *view, struct history_reader reader,
                             struct span period, struct span baseline, bool chosen)
{
    /* The windows that lead up to the period show when each change began. */
    struct span later = {chosen ? baseline.end : period.start - LEAD_IN, period.end};
    if (baseline.end > later.start && baseline.start < period.start)
        later.start = baseline.end < period.start ? baseline.end : period.start;
    TRY(reader.read(reader.context, baseline, false, &inquiry->profile[BEFORE]));
    TRY(reader.read(reader.context, later, false, &inquiry->profile[AFTER]));
    if (!inquiry->profile[BEFORE].spans.count)
        return not_covered("baseline", baseline);
    if (profile_extent(&inquiry->profile[AFTER]).end <= period.start)
        return not_covered("period", period);
    inquiry->report.baseline_is_calm = chosen;
    return report_build(
        &inquiry->report,
        &(struct comparison){{&inquiry->profile[BEFORE], &inquiry->profile[AFTER]}, period, view});
}

struct error *inquiry_run(struct inquiry *inquiry, const struct inquiry_options *options,
                          const struct view *view, struct history_reader reader, int64_t now)
{
    inquiry_init(inquiry);
    struct span period, baseline = {0};
    TRY(resolve_period(&options->period, now, &period));
    bool chosen = !is_given(options->baseline_since) && !is_given(options->baseline_until);
    TRY(chosen ? choose_baseline(options, view, reader, &period, &baseline)
               : resolve_baseline(options, now, period, &baseline));
    TRY(compare(inquiry, view, reader, period, baseline, chosen));

    /* A cause that starts gently hides in the totals, and a baseline that holds some of it makes it look old.
     */
    int64_t began = inquiry->report.findings.count ? inquiry->report.findings.items->began : 0;
    if (!chosen || began >= baseline.end || began < baseline.start + (baseline.end - baseline.start) / 3)
        return NULL;
    inquiry_deinit(inquiry);
    inquiry_init(inquiry);
    return compare(inquiry, view, reader, period, (struct span){baseline.start, began}, chosen);
}

void inquiry_deinit(struct inquiry *inquiry)
{
    profile_deinit(&inquiry->profile[BEFORE]);
    profile_deinit(&inquiry->profile[AFTER]);
    report_deinit(&inquiry->report);
}

/* Ranges round outwards to whole windows, so these round inwards, to keep the neighbours out. */
static void write_range(struct sink *sink, const char *prefix, struct span range)
{
    long long since = (range.start + SECOND - 1) / SECOND, until = range.end / SECOND;
    if (since < until)
        sink_printf(sink, " --%ssince @%lld --%suntil @%lld", prefix, since, prefix, until);
    else
        sink_printf(sink, " --%ssince %s --%suntil %s", prefix, format_epoch_time(range.start).text, prefix,
                    format_epoch_time(range.end).text);
}

void inquiry_set_command(struct report *report, struct sink *words)
{
    if (!report->name[AFTER]) {
        write_range(words, "", report->extent[AFTER]);
        write_range(words, "baseline-", report->extent[BEFORE]);
    }
    sink_string(words, " -o why.svg");
    SCOPED_FREE char *command = sink_take(words, NULL);
    report->command = report_keep(report, command);
}
