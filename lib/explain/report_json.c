#include <math.h>

#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/explain/group.h"
#include "lib/explain/report.h"

static double rounded(double value)
{
    return round(value * 1e4) / 1e4;
}

static void write_cpus(struct json *json, const char *key, const struct report *report, double level)
{
    json_number(json, key, report->timed ? rounded(level) : NAN);
}

static void write_levels(struct json *json, const struct report *report, const double *level)
{
    json_number(json, "share_before",
                report->total[BEFORE] ? rounded(level[BEFORE] / report->total[BEFORE]) : 0);
    json_number(json, "share_after", report->total[AFTER] ? rounded(level[AFTER] / report->total[AFTER]) : 0);
    write_cpus(json, "cpus_before", report, level[BEFORE]);
    write_cpus(json, "cpus_after", report, level[AFTER]);
}

static void write_payers(struct json *json, const struct report *report, const struct payer *payers)
{
    json_begin_array(json, "paid_by");
    for (size_t i = 0; i < MAX_PAYERS && payers[i].level > 0; i++) {
        json_begin_object(json, NULL);
        json_string(json, "comm", payers[i].comm);
        write_cpus(json, "cpus", report, payers[i].level);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_stack(struct json *json, const struct call_path *path)
{
    json_begin_array(json, "stack");
    for (size_t i = 0; i < path->depth; i++)
        json_string(json, NULL, path->calls[i]);
    json_end_array(json);
}

static void write_seconds(struct json *json, const char *key, int64_t time)
{
    json_number(json, key, time ? rounded((double)time / SECOND) : NAN);
}

static void write_stall(struct json *json, const struct stall_figures *stall)
{
    if (!stall->count) {
        json_null(json, "stall");
        return;
    }
    json_begin_object(json, "stall");
    json_number(json, "count", (double)stall->count);
    write_seconds(json, "shortest_seconds", stall->shortest);
    write_seconds(json, "longest_seconds", stall->longest);
    write_seconds(json, "period_seconds", stall->period);
    json_end_object(json);
}

static void write_cause(struct json *json, const struct cause *cause)
{
    json_begin_object(json, NULL);
    json_string(json, "kind", cause_kind_name(cause->kind));
    json_string(json, "summary", cause->summary);
    json_string_or_null(json, "comm", cause->comm);
    group_write_json(json, cause->unit);
    json_time(json, "began", cause->time.start);
    json_time(json, "ended", cause->time.end);
    json_number(json, "before", rounded(cause->level[BEFORE]));
    json_number(json, "after", rounded(cause->level[AFTER]));
    json_string(json, "measure", cause->measure);
    json_string_or_null(json, "reason", cause->reason);
    json_string_or_null(json, "function", cause->path.named);
    if (cause->path.depth)
        write_stack(json, &cause->path);
    else
        json_null(json, "stack");
    write_stall(json, &cause->stall);
    json_string_or_null(json, "advice", cause->advice);
    json_end_object(json);
}

static void write_hot(struct json *json, const struct report *report, const struct hot_function *hot)
{
    json_begin_object(json, NULL);
    json_string_or_null(json, "function", hot->function);
    json_string_or_null(json, "comm", hot->comm);
    write_levels(json, report, hot->level);
    json_end_object(json);
}

static void write_finding(struct json *json, const struct report *report, const struct finding *finding)
{
    static const char *const changes[] = {"grew", "new", "shrank", "vanished"};
    json_begin_object(json, NULL);
    json_string(json, "change", changes[finding->change]);
    json_string_or_null(json, "function", finding->function);
    json_string_or_null(json, "module", finding->module);
    json_string_or_null(json, "first_new", finding->first_new);
    json_string_or_null(json, "comm", finding->comm);
    group_write_json(json, finding->unit);
    json_bool(json, "whole_process", finding->whole_process);
    json_number(json, "processes", finding->process_count ? (double)finding->process_count : NAN);
    json_string_or_null(json, "context", finding->context);
    json_string_or_null(json, "softirq", finding->softirq);
    json_number(json, "cpu", finding->cpu < 0 ? NAN : (double)finding->cpu);
    json_string_or_null(json, "subsystem", finding->subsystem);
    json_time(json, "began", finding->began);
    write_levels(json, report, finding->level);
    write_stack(json, &finding->path);
    write_payers(json, report, finding->payers);
    json_end_object(json);
}

static void write_quality(struct json *json, const struct side_quality *quality)
{
    json_number(json, "coverage", rounded(quality->coverage));
    json_bool(json, "incomplete", quality->is_incomplete);
    json_number(json, "left_out_seconds", rounded((double)quality->left_out / SECOND));
    json_begin_array(json, "caveats");
    vector_for_each (caveat, &quality->caveats) {
        json_begin_object(json, NULL);
        json_string(json, "summary", caveat->cause);
        json_string_or_null(json, "remedy", caveat->remedy);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_side(struct json *json, const char *key, const struct report *report, enum side side)
{
    json_begin_object(json, key);
    json_string(json, "file", report->name[side]);
    json_time(json, "since", report->extent[side].start);
    json_time(json, "until", report->extent[side].end);
    write_cpus(json, "cpus", report, report->total[side]);
    json_number(json, "samples", (double)report->samples[side]);
    json_number(json, "lost", (double)report->lost[side]);
    write_quality(json, &report->quality[side]);
    json_end_object(json);
}

static void write_notes(const struct report_notes *notes, struct json *json, const char *key)
{
    json_begin_array(json, key);
    vector_for_each (note, notes) {
        json_begin_object(json, NULL);
        json_string(json, "cause", note->cause);
        json_string_or_null(json, "remedy", note->remedy);
        json_end_object(json);
    }
    json_end_array(json);
}

void report_write_json(const struct report *report, struct sink *sink)
{
    struct json json = {.sink = sink};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "findings");
    vector_for_each (finding, &report->findings)
        write_finding(&json, report, finding);
    json_end_array(&json);
    json_begin_array(&json, "causes");
    vector_for_each (cause, &report->causes)
        write_cause(&json, cause);
    json_end_array(&json);
    json_begin_array(&json, "hot");
    vector_for_each (hot, &report->hot)
        write_hot(&json, report, hot);
    json_end_array(&json);
    json_begin_array(&json, "softirqs");
    vector_for_each (total, &report->softirqs) {
        json_begin_object(&json, NULL);
        json_string_or_null(&json, "softirq", total->softirq);
        json_number(&json, "cpu", total->cpu);
        write_levels(&json, report, total->level);
        write_payers(&json, report, total->payers);
        json_end_object(&json);
    }
    json_end_array(&json);
    write_side(&json, "baseline", report, BEFORE);
    write_side(&json, "period", report, AFTER);
    json_begin_object(&json, "asked");
    json_time(&json, "since", report->asked.start);
    json_time(&json, "until", report->asked.end);
    json_end_object(&json);
    json_bool(&json, "has_waits", report->has_waits);
    json_bool(&json, "has_counters", report->has_counters);
    json_bool(&json, "has_times", report->has_times);
    write_notes(&report->notes, &json, "notes");
    write_notes(&report->uncounted, &json, "uncounted");
    json_string(&json, "command", report->command);
    json_end_object(&json);
}
