#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/base/time_range.h"
#include "lib/explain/report.h"

#define INDENT "   "
/* From these shares of lost work, a level is only a lower bound, and then hardly even that. */
#define SOME_LOSS 0.02
#define MOSTLY_LOST 0.5

/* What fits on a screen of 24 lines. JSON has the rest. */
enum {
    SHOWN_FINDINGS = 4,
    SHOWN_SOFTIRQS = 2,
    SHOWN_REMEDIES = 2,
    SHOWN_USER_CALLS = 2,
    LINE_WIDTH = 100,
    LONGEST_NAME = 48,
    DATE_LENGTH = 11
};

static struct short_text format_level(const struct report *report, double level)
{
    struct short_text result;
    snprintf(result.text, sizeof(result.text), report->timed ? "%.2f" : "%.1f%%",
             report->timed ? level : 100 * level);
    return result;
}

static void write_name(struct sink *sink, const char *name)
{
    size_t length = strlen(name), kept = length > LONGEST_NAME ? LONGEST_NAME - 2 : length;
    while (kept < length && kept && (name[kept] & 0xc0) == 0x80)
        kept--;
    SCOPED_FREE char *printable = text_printable(name, kept);
    sink_printf(sink, "%s%s", printable, kept < length ? ".." : "");
}

static void write_clause(struct sink *sink, const char *lead, const char *name, const char *tail)
{
    if (!*name)
        return;
    sink_string(sink, lead);
    write_name(sink, name);
    sink_string(sink, tail);
}

/* Leaves out the date if it is that of @known. */
static void write_time(struct sink *sink, int64_t time, int64_t known)
{
    struct short_text text = format_time(time);
    sink_string(sink, text.text + (known && strncmp(text.text, format_time(known).text, DATE_LENGTH) == 0
                                       ? DATE_LENGTH
                                       : 0));
}

static void write_side(const struct report *report, enum side side, struct sink *sink)
{
    struct span extent = report->extent[side];
    sink_string(sink, side == AFTER ? "Period:   " : "Baseline: ");
    if (report->name[side]) {
        sink_printable(sink, report->name[side]);
    } else {
        write_time(sink, extent.start, 0);
        sink_string(sink, " to ");
        write_time(sink, extent.end, extent.start);
    }
    if (report->timed)
        sink_printf(sink, ", %s%.2f CPUs busy",
                    report->quality[side].lost_share >= SOME_LOSS ? "at least " : "", report->total[side]);
    sink_printf(sink, ", %s samples", format_count(report->samples[side]).text);
    if (report->lost[side])
        sink_printf(sink, " and %s lost", format_count(report->lost[side]).text);
    sink_string(sink, side == BEFORE && report->baseline_is_calm ? " (the latest calm stretch)\n" : "\n");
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
        write_clause(sink, i ? ", " : "; paid by ",
                     text_equals(payers[i].comm, "swapper") ? "idle time" : payers[i].comm, " ");
        sink_string(sink, format_level(report, payers[i].level).text);
    }
}

void report_write_headline(const struct report *report, const struct finding *finding, struct sink *sink)
{
    double change = finding->level[AFTER] - finding->level[BEFORE];
    sink_printf(sink, "%s%s%s  ", change > 0 ? "+" : "", format_level(report, change).text,
                report->timed ? " CPUs" : "");
    write_name(sink, *finding->function ? finding->function : "many functions");
    if (text_equals(finding->context, "softirq")) {
        write_clause(sink, " in softirq ", *finding->softirq ? finding->softirq : "work", "");
        if (finding->cpu >= 0)
            sink_printf(sink, " on CPU %d", finding->cpu);
        else
            sink_string(sink, " on several CPUs");
    } else {
        write_clause(sink, " in ",
                     !*finding->comm && finding->process_count > 1 ? "many programs" : finding->comm, "");
        if (finding->process_count > 1)
            sink_printf(sink, ", %s processes", format_count(finding->process_count).text);
        write_clause(sink, " of ", finding->unit, "");
    }
    write_clause(sink, " (", finding->subsystem, ")");
}

static const char *describe_change(const struct finding *finding)
{
    static const char *const of_process[] = {"more of the same work", "the process is new, or was idle",
                                             "less of the same work", "the process is gone, or idle"};
    static const char *const of_code[] = {"grew", "new code", "shrank", "no longer runs"};
    return (finding->whole_process && *finding->comm ? of_process : of_code)[finding->change];
}

static void write_figures(const struct report *report, const struct finding *finding, struct sink *sink)
{
    sink_printf(sink, INDENT "%s -> %s, %s", format_level(report, finding->level[BEFORE]).text,
                format_level(report, finding->level[AFTER]).text, describe_change(finding));
    if (!text_equals(finding->first_new, finding->function))
        write_clause(sink, " from ", finding->first_new, " down");
    if (finding->began) {
        sink_string(sink, ", since ");
        write_time(sink, finding->began, report->extent[AFTER].start);
    }
    write_payers(report, finding->payers, sink);
    sink_byte(sink, '\n');
}

static size_t width_of_calls(const struct finding *finding, size_t first, size_t end)
{
    size_t width = first ? strlen("... > ") : 0;
    for (size_t i = first; i < end; i++)
        width += strnlen(finding->stack[i], LONGEST_NAME) + strlen(" > ");
    return width;
}

/* Returns the first of the calls before @end that fit in @room. The last one always does. */
static size_t fit_calls(const struct finding *finding, size_t end, size_t room)
{
    size_t first = end - 1;
    while (first > 0 && width_of_calls(finding, first - 1, end) <= room)
        first--;
    return first;
}

static void write_calls(const struct finding *finding, size_t first, size_t end, struct sink *sink)
{
    for (size_t i = first; i < end; i++)
        write_clause(sink, i > first ? " > " : first ? "... > " : "", finding->stack[i], "");
}

/* A long way through the kernel gives up its middle, since the code that asked for it is what can be mended.
 */
static void write_path(const struct finding *finding, struct sink *sink)
{
    if (!finding->depth)
        return;
    size_t room = LINE_WIDTH - strlen(INDENT), user_end = finding->user_depth;
    size_t first = fit_calls(finding, finding->depth, room);
    size_t user_first = user_end > SHOWN_USER_CALLS ? user_end - SHOWN_USER_CALLS : 0;
    sink_string(sink, INDENT);
    if (user_end && user_end < finding->depth && first > user_first) {
        size_t lead_first = fit_calls(finding, user_end, room / 2);
        user_first = lead_first > user_first ? lead_first : user_first;
        first = fit_calls(finding, finding->depth, room - width_of_calls(finding, user_first, user_end));
        if (first > user_end) {
            write_calls(finding, user_first, user_end, sink);
            sink_string(sink, " > ");
        } else {
            first = user_first;
        }
    }
    write_calls(finding, first, finding->depth, sink);
    sink_byte(sink, '\n');
}

static void write_softirqs(const struct report *report, struct sink *sink)
{
    for (size_t i = 0; i < report->softirqs.count && i < SHOWN_SOFTIRQS; i++) {
        const struct softirq_total *total = &report->softirqs.items[i];
        write_clause(sink, i ? "         " : "\nSoftirq: ", *total->softirq ? total->softirq : "other", "");
        sink_printf(sink, " on CPU %d, %s -> %s", total->cpu, format_level(report, total->level[BEFORE]).text,
                    format_level(report, total->level[AFTER]).text);
        write_payers(report, total->payers, sink);
        if (i + 1 == SHOWN_SOFTIRQS && report->softirqs.count > SHOWN_SOFTIRQS)
            sink_printf(sink, " (and %zu smaller)", report->softirqs.count - SHOWN_SOFTIRQS);
        sink_byte(sink, '\n');
    }
}

static void write_no_findings(const struct report *report, struct sink *sink)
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
    sink_string(sink, "Nothing changed by more than sampling noise.\n");
    if (report->baseline_is_calm)
        sink_string(sink, "If it was hot then too, try an earlier --baseline-since, or 'smolder top'.\n");
}

void report_write_text(const struct report *report, struct sink *sink)
{
    write_side(report, AFTER, sink);
    write_side(report, BEFORE, sink);
    write_caveats(report, AFTER, sink);
    write_caveats(report, BEFORE, sink);
    if (!report->timed)
        sink_string(sink, "Figures are shares of each profile, since there is no CPU time to compare.\n");
    for (size_t i = 0; i < report->notes.count; i++) {
        sink_string(sink, "Note:     ");
        sink_printable(sink, report->notes.items[i].cause);
        if (i < SHOWN_REMEDIES && report->findings.count < SHOWN_FINDINGS && *report->notes.items[i].remedy) {
            sink_string(sink, "\n          ");
            sink_printable(sink, report->notes.items[i].remedy);
        }
        sink_byte(sink, '\n');
    }
    sink_byte(sink, '\n');
    if (!report->findings.count)
        write_no_findings(report, sink);
    for (size_t i = 0; i < report->findings.count && i < SHOWN_FINDINGS; i++) {
        sink_printf(sink, "%zu. ", i + 1);
        report_write_headline(report, &report->findings.items[i], sink);
        sink_byte(sink, '\n');
        write_figures(report, &report->findings.items[i], sink);
        write_path(&report->findings.items[i], sink);
    }
    if (report->findings.count > SHOWN_FINDINGS)
        sink_printf(sink, "--format json lists %zu more.\n", report->findings.count - SHOWN_FINDINGS);
    write_softirqs(report, sink);
    if (report->command) {
        sink_string(sink, "\nTo draw the difference:\n  ");
        sink_printable(sink, report->command);
        sink_byte(sink, '\n');
    }
}
