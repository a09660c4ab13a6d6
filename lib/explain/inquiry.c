#include "lib/explain/inquiry.h"

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/explain/baseline.h"
#include "lib/explain/causes.h"
#include "lib/explain/evidence.h"
#include "lib/explain/report_build.h"
#include "lib/explain/stall_causes.h"
#include "lib/profile/merge.h"
#include "lib/profile/quality.h"

#define DEFAULT_PERIOD (60 * SECOND)
#define SHORTEST_TRIMMED (20 * SECOND)

enum {
    MOST_READINGS = 4 /* Of proposals that turn out to show nothing. */
};

const struct option_spec baseline_option_specs[] = {
    {"baseline-since", 0, "TIME", "Start of the baseline (default: the stretch before the change)",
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
                                    struct span *period, bool *is_exact)
{
    struct time_range range;
    TRY(time_range_resolve(options, now, &range));
    *is_exact = range.exact;
    bool has_start = is_given(options->since) || is_given(options->at);
    *period = (struct span){has_start ? range.start : range.end - DEFAULT_PERIOD, range.end};
    return NULL;
}

/* Given one end, it is as long as the period, but does not run into it. */
static struct error *resolve_baseline(const struct inquiry_options *options, int64_t now, struct span period,
                                      struct span *baseline, bool *is_exact)
{
    struct time_range range;
    struct time_range_options given = {.since = options->baseline_since,
                                       .until = options->baseline_until,
                                       .exactness = options->period.exactness};
    TRY(error_prefix(time_range_resolve(&given, now, &range), "the baseline"));
    *is_exact |= range.exact;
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

/* What one inquiry works from. */
struct investigation {
    const struct view *view;
    struct stream_reader reader;
    struct span period;
    enum latitude latitude;
    bool chooses_baseline;
    bool is_exact; /* The times that were given hold to the millisecond, rather than to the window. */
    struct evidence evidence;
};

static void inquiry_init(struct inquiry *inquiry)
{
    *inquiry = (struct inquiry){0};
    profile_init(&inquiry->profile[BEFORE]);
    profile_init(&inquiry->profile[AFTER]);
}

static struct error *read_stacks(const struct investigation *investigation, struct span range,
                                 struct profile *profile)
{
    struct smol_selection selection = {.range = range, .exact = investigation->is_exact, .keep_times = true};
    return investigation->reader.read(investigation->reader.context, &selection, profile);
}

/* Notes have no times, so those of a longer reading are replaced with those of @period alone. */
static struct error *narrow_notes(const struct investigation *investigation, struct span period,
                                  struct profile *profile)
{
    SCOPED(profile_deinit) struct profile totals;
    profile_init(&totals);
    struct smol_selection selection = {.range = period, .totals_only = true};
    TRY(investigation->reader.read(investigation->reader.context, &selection, &totals));
    /* Damage to stacks does not show in totals. */
    size_t kept = 0;
    vector_for_each (note, &profile->notes)
        if (quality_note_is_damage(profile, note))
            profile->notes.items[kept++] = *note;
    profile->notes.count = kept;
    profile_merge_notes(profile, &totals);
    return NULL;
}

/* Signals know only whole windows, so an exact span that holds none takes those that it touches. */
static struct span span_for_signals(const struct investigation *investigation, struct span span)
{
    const struct signal_set *signals = &investigation->evidence.signals;
    if (!investigation->is_exact || signal_seconds(signals, SOURCE_TOTALS, span) > 0)
        return span;
    struct span whole = span;
    vector_for_each (window, &signals->windows)
        if (span_is_selected(window->span, span))
            whole = span_join(whole, window->span);
    return whole;
}

static struct contrast contrast_of(const struct investigation *investigation, const struct span *spans)
{
    return (struct contrast){
        &investigation->evidence.signals,
        &investigation->evidence.episodes,
        {span_for_signals(investigation, spans[BEFORE]), span_for_signals(investigation, spans[AFTER])},
        .ignores_small_changes = investigation->chooses_baseline,
        .ignores_usual_changes = investigation->latitude == LATITUDE_ANY && investigation->chooses_baseline,
        .is_by_function = investigation->view->focus.count || investigation->view->ignore.count};
}

static struct error *compare(struct inquiry *inquiry, const struct investigation *investigation,
                             const struct span *spans)
{
    inquiry_deinit(inquiry);
    inquiry_init(inquiry);
    /* The windows that lead up to the period show when each change began. */
    struct span baseline = spans[BEFORE], period = spans[AFTER];
    struct span later = {period.start - signal_affordable_time(&investigation->evidence.signals, period.end),
                         period.end};
    if (baseline.end > later.start && baseline.start < period.start)
        later.start = baseline.end < period.start ? baseline.end : period.start;
    if (investigation->is_exact)
        later = period;
    TRY(read_stacks(investigation, baseline, &inquiry->profile[BEFORE]));
    TRY(read_stacks(investigation, later, &inquiry->profile[AFTER]));
    if (!inquiry->profile[BEFORE].spans.count)
        return not_covered("baseline", baseline);
    if (profile_extent(&inquiry->profile[AFTER]).end <= period.start)
        return not_covered("period", period);
    if (later.start < period.start && inquiry->profile[AFTER].notes.count)
        TRY(narrow_notes(investigation, period, &inquiry->profile[AFTER]));
    struct report *report = &inquiry->report;
    TRY(report_build(report, &(struct comparison){{&inquiry->profile[BEFORE], &inquiry->profile[AFTER]},
                                                  period,
                                                  investigation->view,
                                                  investigation->evidence.signals.hides_own_work}));
    struct contrast contrast = contrast_of(investigation, report->extent);
    causes_rank(report, &contrast);
    return NULL;
}

static bool proves(const struct cause *cause, enum proof proof)
{
    const struct finding *finding = cause->finding;
    bool rises = cause->level[AFTER] > cause->level[BEFORE];
    if (cause->kind != CAUSE_CPU || proof == PROOF_ANY_CAUSE)
        return true;
    if (proof == PROOF_NEW_WORK)
        return finding && rises && !finding->whole_process && cause->level[AFTER] >= 2 * cause->level[BEFORE];
    return proof == PROOF_RISE_OR_DELAY && rises;
}

static bool is_proven(const struct report *report, enum proof proof)
{
    vector_for_each (cause, &report->causes)
        if (proves(cause, proof) && (proof != PROOF_NEW_WORK || cause == report->causes.items))
            return true;
    return proof == PROOF_NONE;
}

/* Delays show in the signals alone, so most proposals can be ruled out without reading any stacks. */
static bool is_worth_reading(const struct investigation *investigation, const struct proposal *proposal)
{
    if (proposal->proof != PROOF_DELAY)
        return true;
    SCOPED(report_deinit) struct report trial = {.timed = true};
    struct contrast contrast = contrast_of(investigation, proposal->span);
    causes_rank(&trial, &contrast);
    return is_proven(&trial, PROOF_DELAY);
}

/* A cause that starts gently makes no step, and a baseline that holds some of it makes it look old. */
static struct error *trim_baseline(struct inquiry *inquiry, const struct investigation *investigation,
                                   struct proposal proposal)
{
    struct span *baseline = &proposal.span[BEFORE];
    const struct report *report = &inquiry->report;
    int64_t began =
        report->causes.count && report->causes.items->finding ? report->causes.items->time.start : 0;
    if (began >= baseline->end || began < baseline->start + (baseline->end - baseline->start) / 3 ||
        began < baseline->start + SHORTEST_TRIMMED)
        return NULL;
    baseline->end = began;
    return compare(inquiry, investigation, proposal.span);
}

static void add_stalls(struct report *report, const struct investigation *investigation)
{
    bool is_asked_for = investigation->latitude != LATITUDE_ANY;
    struct span period = investigation->period;
    stall_causes_add(report,
                     &(struct stall_search){
                         investigation->reader, investigation->view, &investigation->evidence.signals,
                         is_asked_for ? span_join(period, report->extent[AFTER]) : period, is_asked_for});
}

/* A stall needs no baseline, so the period then stands for its own. */
static struct error *report_stalls_alone(struct inquiry *inquiry, const struct investigation *investigation)
{
    inquiry_deinit(inquiry);
    inquiry_init(inquiry);
    struct report *report = &inquiry->report;
    for (int side = BEFORE; side < SIDES; side++)
        TRY(read_stacks(investigation, investigation->period, &inquiry->profile[side]));
    TRY(report_build(report,
                     &(struct comparison){{&inquiry->profile[BEFORE], &inquiry->profile[AFTER]},
                                          .view = investigation->view,
                                          .hides_own_work = investigation->evidence.signals.hides_own_work}));
    vector_push(
        &report->notes,
        (struct report_note){"nothing before the period can be its baseline, so only stalls can show", ""});
    add_stalls(report, investigation);
    return NULL;
}

static struct error *do_without_baseline(struct inquiry *inquiry, const struct investigation *investigation)
{
    struct error *error = report_stalls_alone(inquiry, investigation);
    bool has_stalls = !error && inquiry->report.causes.count;
    error_destroy(error);
    if (has_stalls)
        return NULL;
    bool has_earlier = investigation->evidence.signals.windows.items->span.end <= investigation->period.start;
    return error_remedy(error_create("there is no %shistory before %s to compare with",
                                     has_earlier ? "complete " : "",
                                     format_time(investigation->period.start).text),
                        "Wait for another window, or choose one with --baseline-since and --baseline-until.");
}

static struct error *search(struct inquiry *inquiry, const struct investigation *investigation)
{
    const struct signal_set *signals = &investigation->evidence.signals;
    SCOPED(vector_release) struct proposal_list proposals = {0};
    baseline_propose(signals, &investigation->evidence.episodes, investigation->period,
                     investigation->latitude, &proposals);
    int readings = 0;
    vector_for_each (proposal, &proposals) {
        if (proposal->proof && (readings == MOST_READINGS || !is_worth_reading(investigation, proposal)))
            continue;
        readings++;
        TRY(compare(inquiry, investigation, proposal->span));
        if (!is_proven(&inquiry->report, proposal->proof))
            continue;
        TRY(trim_baseline(inquiry, investigation, *proposal));
        inquiry->report.baseline_is_chosen = true;
        inquiry->report.period_is_moved =
            proposal->proof &&
            memcmp(&proposal->span[AFTER], &investigation->period, sizeof(struct span)) != 0;
        add_stalls(&inquiry->report, investigation);
        return NULL;
    }
    return do_without_baseline(inquiry, investigation);
}

/* With no times given, the last minute of a history that has stopped will do. */
static struct error *move_to_end_of_history(struct investigation *investigation)
{
    struct evidence *evidence = &investigation->evidence;
    int64_t end = evidence_end(evidence);
    if (!end || investigation->latitude != LATITUDE_ANY || !investigation->chooses_baseline)
        return not_covered("period", investigation->period);
    investigation->period = (struct span){end - DEFAULT_PERIOD, end};
    evidence_deinit(evidence);
    evidence_init(evidence);
    vector_push(&evidence->notes, string_format("history ends at %s, so this says nothing of the present",
                                                format_time(end).text));
    TRY(evidence_gather(evidence, investigation->reader, investigation->view,
                        (struct span[SIDES]){[AFTER] = investigation->period}));
    return evidence_end(evidence) ? NULL : not_covered("period", investigation->period);
}

static void add_evidence_notes(struct report *report, const struct evidence *evidence)
{
    vector_for_each (note, &evidence->notes)
        vector_push(&report->notes, (struct report_note){report_keep(report, *note), ""});
    vector_for_each (note, &evidence->uncounted.notes)
        vector_push(&report->uncounted, report_keep_note(report, &evidence->uncounted, note));
}

static void investigation_deinit(struct investigation *investigation)
{
    evidence_deinit(&investigation->evidence);
}

struct error *inquiry_run(struct inquiry *inquiry, const struct inquiry_options *options,
                          const struct view *view, struct stream_reader reader, int64_t now)
{
    inquiry_init(inquiry);
    const struct time_range_options *given = &options->period;
    SCOPED(investigation_deinit)
    struct investigation investigation = {
        .view = view,
        .reader = reader,
        .latitude = is_given(given->at)                                ? LATITUDE_MINUTE
                    : is_given(given->since) || is_given(given->until) ? LATITUDE_WITHIN
                                                                       : LATITUDE_ANY,
        .chooses_baseline = !is_given(options->baseline_since) && !is_given(options->baseline_until),
    };
    evidence_init(&investigation.evidence);
    struct span spans[SIDES] = {0};
    TRY(resolve_period(given, now, &spans[AFTER], &investigation.is_exact));
    investigation.period = spans[AFTER];
    if (!investigation.chooses_baseline)
        TRY(resolve_baseline(options, now, spans[AFTER], &spans[BEFORE], &investigation.is_exact));
    if (investigation.is_exact)
        investigation.latitude = LATITUDE_NONE;
    TRY(evidence_gather(&investigation.evidence, reader, view, spans));
    if (evidence_end(&investigation.evidence) <= spans[AFTER].start)
        TRY(move_to_end_of_history(&investigation));
    struct report *report = &inquiry->report;
    if (investigation.chooses_baseline) {
        TRY(search(inquiry, &investigation));
    } else {
        TRY(compare(inquiry, &investigation, spans));
        add_stalls(report, &investigation);
    }
    report->is_exact = investigation.is_exact;
    report->asked = is_given(given->since) || is_given(given->at) ? spans[AFTER] : (struct span){0};
    add_evidence_notes(report, &investigation.evidence);
    return NULL;
}

struct error *inquiry_compare_files(struct inquiry *inquiry, const struct view *view)
{
    TRY(report_build(
        &inquiry->report,
        &(struct comparison){{&inquiry->profile[BEFORE], &inquiry->profile[AFTER]}, .view = view}));
    const char *kind = profile_attribute(&inquiry->profile[AFTER], ATTRIBUTE_KIND);
    causes_from_findings(&inquiry->report, text_equals(kind, "off-cpu") ? CAUSE_WAIT
                                           : text_equals(kind, "heap")  ? CAUSE_MEMORY
                                                                        : CAUSE_CPU);
    return NULL;
}

void inquiry_deinit(struct inquiry *inquiry)
{
    profile_deinit(&inquiry->profile[BEFORE]);
    profile_deinit(&inquiry->profile[AFTER]);
    report_deinit(&inquiry->report);
}

/* Other ranges round outwards to whole windows, so these round inwards, to keep the neighbours out. */
static void write_range(struct sink *sink, const char *prefix, struct span range, bool is_exact)
{
    long long since = (range.start + SECOND - 1) / SECOND, until = range.end / SECOND;
    if (since < until && !is_exact) {
        sink_printf(sink, " --%ssince @%lld --%suntil @%lld", prefix, since, prefix, until);
        return;
    }
    sink_printf(sink, " --%ssince %s%s --%suntil %s", prefix, format_epoch_time(range.start).text,
                range.start % SECOND ? "" : ".0", prefix, format_epoch_time(range.end).text);
}

void inquiry_set_command(struct report *report, struct sink *words)
{
    if (!report->name[AFTER]) {
        write_range(words, "", report->extent[AFTER], report->is_exact);
        write_range(words, "baseline-", report->extent[BEFORE], report->is_exact);
    }
    sink_string(words, " -o why.svg");
    SCOPED_FREE char *command = sink_take(words, NULL);
    report->command = report_keep(report, command);
}
