#include <time.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/base/time_range.h"
#include "lib/explain/wording.h"

#define INDENT "   "
/* From these shares of lost work, a level is only a lower bound, and then hardly even that. */
#define SOME_LOSS 0.02
#define MOSTLY_LOST 0.5
#define MOSTLY_RUNNING 0.85

/* What fits on a screen of 24 lines. JSON has the rest. */
enum {
    SHOWN_CAUSES = 4,
    SHOWN_SOFTIRQS = 2,
    SHOWN_REMEDIES = 2,
    SHOWN_USER_CALLS = 2,
    LINE_WIDTH = 100,
    DATE_LENGTH = 11
};

/* Leaves out the date if it is that of @known. */
static void write_time(struct sink *sink, int64_t time, int64_t known, bool is_exact)
{
    struct short_text text = is_exact ? format_time_to_millisecond(time) : format_time(time);
    sink_string(sink, text.text + (known && strncmp(text.text, format_time(known).text, DATE_LENGTH) == 0
                                       ? DATE_LENGTH
                                       : 0));
}

static void write_zone(struct sink *sink, int64_t time)
{
    struct tm local;
    if (localtime_r(&(time_t){time / SECOND}, &local))
        sink_printf(sink, " %s", local.tm_zone);
}

static void write_side(const struct report *report, enum side side, struct sink *sink)
{
    struct span extent = report->extent[side];
    sink_string(sink, side == AFTER ? "Period:   " : "Baseline: ");
    if (report->name[side]) {
        sink_printable(sink, report->name[side]);
    } else {
        write_time(sink, extent.start, 0, report->is_exact);
        sink_string(sink, " to ");
        write_time(sink, extent.end, extent.start, report->is_exact);
        if (side == AFTER)
            write_zone(sink, extent.end);
    }
    if (report->timed)
        sink_printf(sink, ", %s%.2f CPUs busy",
                    report->quality[side].lost_share >= SOME_LOSS ? "at least " : "", report->total[side]);
    sink_printf(sink, ", %s samples", format_count(report->samples[side]).text);
    if (report->lost[side])
        sink_printf(sink, " and %s lost", format_count(report->lost[side]).text);
    sink_string(sink, side == AFTER && report->period_is_moved ? " (when things changed)\n" : "\n");
}

static const char *reason_for_reach(const struct report *report, int64_t excess)
{
    if (report->period_is_moved)
        return "to leave out the time before the change";
    if (excess >= SECOND / 2)
        return "since history keeps whole windows";
    struct span baseline = report->extent[BEFORE];
    if (baseline.end < report->asked.start + SECOND || baseline.start >= report->asked.end)
        return "since history lacks the rest";
    return report->baseline_is_chosen ? "since history is too short for that and a baseline"
                                      : "since the rest is the baseline";
}

static void write_reach(const struct report *report, struct sink *sink)
{
    struct span asked = report->asked, covered = report->extent[AFTER];
    int64_t excess = (covered.start < asked.start ? asked.start - covered.start : 0) +
                     (covered.end > asked.end ? covered.end - asked.end : 0);
    if (!asked.end ||
        (excess < SECOND / 2 && covered.start < asked.start + SECOND && !report->period_is_moved))
        return;
    sink_printf(sink, "Note:     this covers %s, not the %s that was asked for, %s\n",
                format_duration(covered.end - covered.start).text,
                format_duration(asked.end - asked.start).text, reason_for_reach(report, excess));
}

static bool is_noted(const struct report *report, const char *cause)
{
    vector_for_each (note, &report->notes)
        if (text_equals(note->cause, cause))
            return true;
    return false;
}

static void write_caveats(const struct report *report, enum side side, struct sink *sink)
{
    const struct side_quality *quality = &report->quality[side];
    const char *name = side == AFTER ? "period" : "baseline";
    if (quality->is_incomplete) {
        sink_printf(sink, "Caveat:   the %s is incomplete", name);
        if (quality->left_out)
            sink_printf(sink, ", and the %s of it that lost samples is left out",
                        format_duration(quality->left_out).text);
        sink_byte(sink, '\n');
    }
    vector_for_each (caveat, &quality->caveats) {
        if (is_noted(report, caveat->cause))
            continue;
        if (quality->is_incomplete)
            sink_string(sink, "          ");
        else
            sink_printf(sink, "Caveat:   in the %s, ", name);
        sink_printable(sink, caveat->cause);
        sink_byte(sink, '\n');
    }
}

static void write_payers(const struct report *report, const struct payer *payers, struct sink *sink)
{
    for (size_t i = 0; i < MAX_PAYERS && payers[i].level > 0 && (!i || payers[i].level >= 0.005); i++) {
        wording_clause(report, sink, i ? ", " : "; paid by ",
                       text_equals(payers[i].comm, "swapper") ? "idle time" : payers[i].comm, " ");
        sink_string(sink, wording_level(report, payers[i].level).text);
    }
}

static void write_when(const struct report *report, const struct cause *cause, struct sink *sink)
{
    struct span time = cause->time;
    bool is_exact = cause->stall.count == 1;
    if (time.start) {
        sink_string(sink, time.end ? ", from " : ", since ");
        write_time(sink, time.start, report->extent[AFTER].start, is_exact);
    }
    if (time.end) {
        sink_string(sink, time.start ? " to " : ", until ");
        write_time(sink, time.end, report->extent[AFTER].start, is_exact);
    }
}

static void write_stays(const struct stall_figures *stall, struct sink *sink)
{
    if (stall->count == 1)
        sink_string(sink, INDENT "once");
    else
        sink_printf(sink, INDENT "%zu times, %s in all", stall->count, format_duration(stall->total).text);
    double running = (double)stall->cpu_time / (double)stall->total;
    if (running < MOSTLY_RUNNING)
        sink_printf(sink, ", on a CPU for %.0f%% of that", 100 * running);
}

static void write_figures(const struct report *report, const struct cause *cause, struct sink *sink)
{
    const struct finding *finding = cause->finding;
    if (!finding) {
        if (cause->stall.count)
            write_stays(&cause->stall, sink);
        else
            sink_printf(sink, INDENT "%s -> %s", wording_measure(cause, BEFORE).text,
                        wording_measure(cause, AFTER).text);
        write_when(report, cause, sink);
        sink_byte(sink, '\n');
        return;
    }
    sink_printf(sink, INDENT "%s -> %s, %s", wording_level(report, finding->level[BEFORE]).text,
                wording_level(report, finding->level[AFTER]).text, wording_change(finding));
    if (!text_equals(finding->first_new, finding->function) &&
        !text_equals(finding->first_new, finding->path.named))
        wording_clause(report, sink, " from ", finding->first_new, " down");
    write_when(report, cause, sink);
    write_payers(report, finding->payers, sink);
    sink_byte(sink, '\n');
}

static size_t width_of_calls(const struct call_path *path, size_t first, size_t end)
{
    size_t width = first ? strlen("... > ") : 0;
    for (size_t i = first; i < end; i++)
        width += wording_width(path->calls[i]) + strlen(" > ");
    return width;
}

/* Returns the first of the calls before @end that fit in @room. The last one always does. */
static size_t fit_calls(const struct call_path *path, size_t end, size_t room)
{
    size_t first = end - 1;
    while (first > 0 && width_of_calls(path, first - 1, end) <= room)
        first--;
    return first;
}

static void write_calls(const struct report *report, const struct call_path *path, size_t first, size_t end,
                        struct sink *sink)
{
    for (size_t i = first; i < end; i++)
        wording_clause(report, sink, i > first ? " > " : first ? "... > " : "", path->calls[i], "");
}

/* A long way through the kernel gives up its middle, since the code that asked for it is what can be mended.
 */
static void write_path(const struct report *report, const struct call_path *path, struct sink *sink)
{
    if (!path->depth)
        return;
    size_t room = LINE_WIDTH - strlen(INDENT), user_end = path->user_depth;
    size_t first = fit_calls(path, path->depth, room);
    size_t user_first = user_end > SHOWN_USER_CALLS ? user_end - SHOWN_USER_CALLS : 0;
    sink_string(sink, INDENT);
    if (user_end && user_end < path->depth && first > user_first) {
        size_t lead_first = fit_calls(path, user_end, room / 2);
        user_first = lead_first > user_first ? lead_first : user_first;
        first = fit_calls(path, path->depth, room - width_of_calls(path, user_first, user_end));
        if (first > user_end) {
            write_calls(report, path, user_first, user_end, sink);
            sink_string(sink, " > ");
        } else {
            first = user_first;
        }
    }
    write_calls(report, path, first, path->depth, sink);
    sink_byte(sink, '\n');
}

static void write_softirqs(const struct report *report, struct sink *sink)
{
    for (size_t i = 0; i < report->softirqs.count && i < SHOWN_SOFTIRQS; i++) {
        const struct softirq_total *total = &report->softirqs.items[i];
        wording_clause(report, sink,
                       i ? "         " : "\nSoftirq: ", *total->softirq ? total->softirq : "other", "");
        sink_printf(sink, " on CPU %d, %s -> %s", total->cpu,
                    wording_level(report, total->level[BEFORE]).text,
                    wording_level(report, total->level[AFTER]).text);
        write_payers(report, total->payers, sink);
        if (i + 1 == SHOWN_SOFTIRQS && report->softirqs.count > SHOWN_SOFTIRQS)
            sink_printf(sink, " (and %zu smaller)", report->softirqs.count - SHOWN_SOFTIRQS);
        sink_byte(sink, '\n');
    }
}

static void write_no_causes(const struct report *report, struct sink *sink)
{
    const struct side_quality *before = &report->quality[BEFORE], *after = &report->quality[AFTER];
    if (before->lost_share >= MOSTLY_LOST || after->lost_share >= MOSTLY_LOST) {
        sink_string(sink, "Too many samples were lost to tell what changed.\n");
        return;
    }
    if (before->is_incomplete || after->is_incomplete) {
        sink_string(sink,
                    "The samples that there are show no change. One may lie in the time that they miss.\n");
        return;
    }
    if (!report->samples[BEFORE] && !report->samples[AFTER]) {
        sink_string(sink, "Neither has any samples: nothing ran, or nothing passes the filters.\n");
        return;
    }
    sink_string(sink,
                report->findings.count
                    ? "Nothing changed by more than its usual swing. --format json lists the small changes.\n"
                    : "Nothing changed by more than sampling noise.\n");
}

void report_write_headline(const struct report *report, const struct cause *cause, struct sink *sink)
{
    if (cause->finding)
        wording_finding(report, cause->finding, "  ", sink);
    else
        sink_printable(sink, cause->summary);
}

static void write_causes(const struct report *report, struct sink *sink)
{
    size_t shown = SHOWN_CAUSES - (report->hot.count && report->softirqs.count);
    for (size_t i = 0; i < report->causes.count && i < shown; i++) {
        const struct cause *cause = &report->causes.items[i];
        sink_printf(sink, "%zu. ", i + 1);
        report_write_headline(report, cause, sink);
        sink_byte(sink, '\n');
        write_figures(report, cause, sink);
        /* Every wait ends alike, so its path stops at the program's own call. */
        struct call_path path = cause->path;
        if (cause->kind == CAUSE_WAIT && path.named_depth)
            path.depth = path.user_depth = path.named_depth;
        write_path(report, &path, sink);
        if (!i && *cause->advice) {
            sink_string(sink, INDENT);
            sink_printable(sink, cause->advice);
            sink_byte(sink, '\n');
        }
    }
    if (report->causes.count > shown)
        sink_printf(sink, "--format json lists %zu more.\n", report->causes.count - shown);
}

/* Only where what is missing could have been the answer. */
static void write_blind_spots(const struct report *report, struct sink *sink)
{
    const struct cause *first = report->causes.items;
    if (report->name[AFTER] ||
        (report->causes.count && (first->kind != CAUSE_CPU || first->level[AFTER] > first->level[BEFORE])))
        return;
    if (!report->has_times)
        sink_string(sink, "These samples have no times, so a thread's brief stalls would not show.\n");
    vector_for_each (note, &report->uncounted) {
        sink_string(sink, "Blind spot: ");
        sink_printable(sink, note->cause);
        sink_string(sink, ". ");
        sink_printable(sink, note->remedy);
        sink_byte(sink, '\n');
    }
    if (report->has_waits && report->has_counters)
        return;
    sink_printf(sink, "History has no %s for one or both of these times, so %s would not show.\n",
                report->has_waits      ? "counters"
                : report->has_counters ? "waits"
                                       : "waits or counters",
                report->has_waits      ? "throttling or a leak"
                : report->has_counters ? "a lock or a slow upstream"
                                       : "a lock, throttling or a leak");
}

static void write_hot(const struct report *report, struct sink *sink)
{
    size_t shown = report->causes.count ? 1 : MAX_HOT;
    for (size_t i = 0; i < report->hot.count && i < shown; i++) {
        const struct hot_function *hot = &report->hot.items[i];
        sink_printf(sink, "%s%s%s  ", i ? "               " : "\nHot all along: ",
                    wording_level(report, hot->level[AFTER]).text, report->timed ? " CPUs" : "");
        wording_clause(report, sink, "", *hot->function ? hot->function : "unnamed code", "");
        wording_clause(report, sink, " in ", hot->comm, "");
        sink_byte(sink, '\n');
    }
}

void report_write_text(const struct report *report, struct sink *sink)
{
    write_side(report, AFTER, sink);
    write_side(report, BEFORE, sink);
    write_reach(report, sink);
    write_caveats(report, AFTER, sink);
    write_caveats(report, BEFORE, sink);
    if (!report->timed)
        sink_string(sink, "Figures are shares of each profile, since there is no CPU time to compare.\n");
    for (size_t i = 0; i < report->notes.count; i++) {
        sink_string(sink, "Note:     ");
        sink_printable(sink, report->notes.items[i].cause);
        if (i < SHOWN_REMEDIES && report->causes.count < SHOWN_CAUSES && *report->notes.items[i].remedy) {
            sink_string(sink, "\n          ");
            sink_printable(sink, report->notes.items[i].remedy);
        }
        sink_byte(sink, '\n');
    }
    sink_byte(sink, '\n');
    if (!report->causes.count)
        write_no_causes(report, sink);
    write_causes(report, sink);
    write_blind_spots(report, sink);
    write_hot(report, sink);
    write_softirqs(report, sink);
    if (report->command) {
        sink_string(sink, "\nTo draw the difference:\n  ");
        sink_printable(sink, report->command);
        sink_byte(sink, '\n');
    }
}
