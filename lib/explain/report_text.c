#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/base/time_range.h"
#include "lib/explain/report.h"

#define INDENT "   "

/* What fits on a screen of 24 lines. JSON has the rest. */
enum {
    SHOWN_FINDINGS = 4,
    SHOWN_SOFTIRQS = 2,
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
        sink_printf(sink, ", %.2f CPUs busy", report->total[side]);
    sink_printf(sink, ", %s samples", format_count(report->samples[side]).text);
    if (report->lost[side])
        sink_printf(sink, " and %s lost", format_count(report->lost[side]).text);
    sink_string(sink, side == BEFORE && report->baseline_is_calm ? " (the latest calm stretch)\n" : "\n");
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

static void write_figures(const struct report *report, const struct finding *finding, struct sink *sink)
{
    static const char *const of_process[] = {"more of the same work", "new, or idle before",
                                             "less of the same work", "gone, or idle now"};
    static const char *const of_code[] = {"grew", "new code", "shrank", "no longer runs"};
    sink_printf(sink, INDENT "%s -> %s, %s", format_level(report, finding->level[BEFORE]).text,
                format_level(report, finding->level[AFTER]).text,
                (finding->whole_process && *finding->comm ? of_process : of_code)[finding->change]);
    if (!text_equals(finding->first_new, finding->function))
        write_clause(sink, " from ", finding->first_new, " down");
    if (finding->began) {
        sink_string(sink, ", since ");
        write_time(sink, finding->began, report->extent[AFTER].start);
    }
    write_payers(report, finding->payers, sink);
    sink_byte(sink, '\n');
}

static void write_path(const struct finding *finding, struct sink *sink)
{
    size_t first = finding->depth, width = strlen(INDENT "... > ");
    for (; first > 0; first--) {
        width += strnlen(finding->stack[first - 1], LONGEST_NAME) + strlen(" > ");
        if (width > LINE_WIDTH)
            break;
    }
    for (size_t i = first; i < finding->depth; i++)
        write_clause(sink, i > first ? " > " : first ? INDENT "... > " : INDENT, finding->stack[i], "");
    if (finding->depth)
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

void report_write_text(const struct report *report, struct sink *sink)
{
    write_side(report, AFTER, sink);
    write_side(report, BEFORE, sink);
    if (!report->timed)
        sink_string(sink, "Figures are shares of each profile, since there is no CPU time to compare.\n");
    sink_string(sink, report->findings.count ? "\n" : "\nNothing changed by more than sampling noise.\n");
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
