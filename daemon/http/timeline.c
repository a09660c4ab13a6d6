#include "daemon/http/timeline.h"

#include <math.h>

#include "lib/base/json.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/profile/quality_parts.h"
#include "lib/profile/view_select.h"
#include "lib/store/coverage.h"

#define LONGEST_COMPACTED_WINDOW (300 * SECOND)
#define NO_BUCKET SIZE_MAX

enum {
    BUSY,
    SOFTIRQ,
};

struct series {
    labels_id labels;
    const char *name;
    double rank; /* Lowest first. */
};

static void init_sums(struct profile *sums)
{
    profile_init(sums);
    profile_add_value_type(sums, "busy", "nanoseconds");
    profile_add_value_type(sums, "softirq", "nanoseconds");
}

void timeline_init(struct timeline *timeline, struct span range, int64_t step, const char *key)
{
    *timeline = (struct timeline){.range = range, .step = step, .key = key, .metric = cpu_metric};
    init_sums(&timeline->by_label);
    init_sums(&timeline->by_cpu);
}

void timeline_deinit(struct timeline *timeline)
{
    vector_deinit(&timeline->buckets);
    vector_deinit(&timeline->covered);
    vector_deinit(&timeline->shortfalls);
    profile_deinit(&timeline->by_label);
    profile_deinit(&timeline->by_cpu);
}

void timeline_choose_metric(struct timeline *timeline, const struct timeline_metric *metric)
{
    timeline->metric = metric;
    timeline->names_metric = true;
}

size_t timeline_memory(const struct timeline *timeline)
{
    return profile_memory(&timeline->by_label) + profile_memory(&timeline->by_cpu);
}

/* Returns the position of the bucket that takes @span. */
static size_t add_span(struct timeline *timeline, struct span span, bool stands_alone)
{
    size_t count = timeline->buckets.count;
    struct span last = count ? timeline->buckets.items[count - 1].span : (struct span){0};
    bool follows = count && span.start - last.end <= COVERAGE_SLACK;
    /* A stall makes a window of any length, which would water down its neighbours. */
    bool is_long = span.end - span.start > timeline->step + COVERAGE_SLACK;
    /* A window that was compacted across a restart has several spans, and all its rows in the first. */
    bool joins =
        follows ? !is_long && span_slot(span, timeline->step) == span_slot(last, timeline->step)
                : count && !stands_alone &&
                      span_slot(span, LONGEST_COMPACTED_WINDOW) == span_slot(last, LONGEST_COMPACTED_WINDOW);
    if (!joins)
        vector_push(&timeline->buckets, (struct timeline_bucket){.span = span});
    struct timeline_bucket *bucket = &timeline->buckets.items[timeline->buckets.count - 1];
    bucket->span.end = span.end > bucket->span.end ? span.end : bucket->span.end;
    bucket->covered += span.end - span.start;
    if (follows)
        timeline->covered.items[timeline->covered.count - 1].end = bucket->span.end;
    else
        vector_push(&timeline->covered, span);
    timeline->latest_start = span.start;
    return timeline->buckets.count - 1;
}

/* The position of the last span that starts by @time, or 0. */
static size_t find_span(const struct profile *windows, int64_t time)
{
    size_t low = 0, high = windows->spans.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(windows->spans.items[middle].start <= time ? &low : &high) = middle;
    }
    return low;
}

static void add_shortfall(struct timeline *timeline, const struct profile *windows,
                          const struct quality_part *part)
{
    enum shortfall kind = quality_shortfall(windows, part);
    if (kind == SHORTFALL_NONE)
        return;
    size_t count = timeline->shortfalls.count;
    struct timeline_shortfall *last = count ? &timeline->shortfalls.items[count - 1] : NULL;
    if (last && last->kind == kind && part->span.start - last->part.span.end <= COVERAGE_SLACK)
        quality_part_add(&last->part, part);
    else
        vector_push(&timeline->shortfalls, (struct timeline_shortfall){kind, *part});
}

/* A compacted window still knows which parts of it fell short. Returns the position of its bucket. */
static size_t add_window(struct timeline *timeline, const struct profile *windows, struct span span,
                         bool has_rows)
{
    struct quality_part whole = quality_in_range(windows, span);
    bool is_all_lost = !whole.counters[QUALITY_SAMPLES] && whole.counters[QUALITY_LOST];
    size_t bucket = add_span(timeline, span, has_rows || is_all_lost);
    cpu_audit_add(&timeline->buckets.items[bucket].audit, whole.audit);
    if (!windows->parts.count)
        add_shortfall(timeline, windows, &whole);
    for (size_t i = quality_find_part(windows, span.start), end = quality_find_part(windows, span.end);
         i < end; i++)
        add_shortfall(timeline, windows, &windows->parts.items[i]);
    return bucket;
}

/* Returns the bucket of each span. The caller frees it. */
static size_t *add_spans(struct timeline *timeline, const struct profile *windows)
{
    SCOPED_FREE bool *has_rows = memory_allocate(windows->spans.count, sizeof(bool));
    vector_for_each (row, &windows->rows)
        has_rows[find_span(windows, row->time)] = true;
    size_t *buckets = memory_allocate(windows->spans.count, sizeof(size_t));
    int64_t seen = timeline->latest_start;
    for (size_t i = 0; i < windows->spans.count; i++) {
        struct span span = windows->spans.items[i];
        buckets[i] = span.start > seen ? add_window(timeline, windows, span, has_rows[i]) : NO_BUCKET;
    }
    return buckets;
}

static const char *label_text(const struct profile *profile, labels_id labels, const char *key)
{
    string_id key_id = string_table_find(&profile->strings, key);
    return profile_string(profile, profile_label_value(profile, labels, key_id));
}

static labels_id series_labels(struct profile *sums, const char *name)
{
    struct label label = {profile_intern(sums, "name"), profile_intern(sums, name)};
    return profile_add_labels(sums, &label, 1);
}

void timeline_add(struct timeline *timeline, const struct profile *windows, const struct view *view)
{
    if (!windows->spans.count)
        return;
    SCOPED_FREE size_t *buckets = add_spans(timeline, windows);
    int position = timeline_metric_position(timeline->metric, windows);
    if (position < 0)
        return;
    /* The host has its series even while that is zero, since a kernel that does not count it gives none. */
    labels_id host = timeline->key ? 0 : series_labels(&timeline->by_label, "host");

    size_t label_sets = windows->label_sets.entries.count;
    SCOPED_FREE struct {
        labels_id by_label, by_cpu;
        bool is_known, is_softirq;
    } *places = memory_allocate(label_sets, sizeof(*places));
    SCOPED_FREE bool *kept = view_select_rows(view, windows);
    for (size_t i = 0; i < windows->rows.count; i++) {
        const struct row *row = &windows->rows.items[i];
        size_t bucket = buckets[find_span(windows, row->time)];
        double amount = profile_row_values(windows, i)[position];
        if (!kept[i] || bucket == NO_BUCKET || amount == 0)
            continue;
        __auto_type place = &places[row->labels];
        if (!place->is_known) {
            place->is_known = true;
            place->is_softirq = text_equals(label_text(windows, row->labels, "context"), "softirq");
            place->by_label =
                host ? host
                     : series_labels(&timeline->by_label, label_text(windows, row->labels, timeline->key));
            place->by_cpu = series_labels(&timeline->by_cpu, label_text(windows, row->labels, "cpu"));
        }
        double values[] = {[BUSY] = amount, [SOFTIRQ] = place->is_softirq ? amount : 0};
        profile_add_row(&timeline->by_label, (struct row){0, place->by_label, (int64_t)bucket}, values);
        if (timeline->metric == cpu_metric)
            profile_add_row(&timeline->by_cpu, (struct row){0, place->by_cpu, (int64_t)bucket}, values);
    }
}

static int compare_series(const void *left, const void *right)
{
    const struct series *first = left, *second = right;
    return first->rank != second->rank ? COMPARE(first->rank, second->rank)
                                       : strcmp(first->name, second->name);
}

/* Those above zero, by the number in their name or else largest first. The caller frees them. */
static struct series *list_series(const struct timeline *timeline, const struct profile *sums, size_t *count)
{
    bool by_number = sums == &timeline->by_cpu;
    size_t label_sets = sums->label_sets.entries.count;
    SCOPED_FREE double *totals = memory_allocate(label_sets, sizeof(double));
    for (size_t i = 0; i < sums->rows.count; i++)
        totals[sums->rows.items[i].labels] += profile_row_values(sums, i)[BUSY];
    struct series *list = memory_allocate(label_sets, sizeof(*list));
    *count = 0;
    for (labels_id id = 0; id < label_sets; id++) {
        const char *name = label_text(sums, id, "name");
        if (timeline->key ? totals[id] > 0 && (*name || !by_number) : *name)
            list[(*count)++] = (struct series){id, name, by_number ? strtod(name, NULL) : -totals[id]};
    }
    qsort(list, *count, sizeof(*list), compare_series);
    return list;
}

/* A line of buckets for each of the @count series, and one for all the rest. The caller frees it. */
static double *tabulate(const struct timeline *timeline, const struct profile *sums, size_t value,
                        const struct series *list, size_t count)
{
    SCOPED_FREE size_t *from_end = memory_allocate(sums->label_sets.entries.count, sizeof(size_t));
    for (size_t i = 0; i < count; i++)
        from_end[list[i].labels] = count - i;
    double *table = memory_allocate((count + 1) * timeline->buckets.count + 1, sizeof(double));
    for (size_t i = 0; i < sums->rows.count; i++) {
        const struct row *row = &sums->rows.items[i];
        size_t line = count - from_end[row->labels];
        table[line * timeline->buckets.count + (size_t)row->time] += profile_row_values(sums, i)[value];
    }
    return table;
}

static void write_line(const struct timeline *timeline, const double *table, size_t line, struct json *json,
                       const char *key)
{
    const double *amount = table + line * timeline->buckets.count;
    json_begin_array(json, key);
    vector_for_each (bucket, &timeline->buckets)
        json_number(json, NULL, timeline_metric_value(timeline->metric, *amount++, bucket->covered));
    json_end_array(json);
}

static void write_series(const struct timeline *timeline, size_t limit, struct json *json)
{
    size_t count;
    SCOPED_FREE struct series *list = list_series(timeline, &timeline->by_label, &count);
    count = count < limit ? count : limit;
    SCOPED_FREE double *table = tabulate(timeline, &timeline->by_label, BUSY, list, count);
    json_begin_array(json, "series");
    for (size_t i = 0; i < count; i++) {
        json_begin_object(json, NULL);
        json_string_or_null(json, "name", list[i].name);
        if (timeline->metric == cpu_metric)
            write_line(timeline, table, i, json, "cpus");
        if (timeline->names_metric)
            write_line(timeline, table, i, json, "values");
        json_end_object(json);
    }
    json_end_array(json);
    write_line(timeline, table, count, json, "other");
    if (timeline->names_metric) {
        SCOPED_FREE double *total = tabulate(timeline, &timeline->by_label, BUSY, list, 0);
        write_line(timeline, total, 0, json, "total");
    }
}

static void write_cpus(const struct timeline *timeline, struct json *json)
{
    size_t count;
    SCOPED_FREE struct series *list = list_series(timeline, &timeline->by_cpu, &count);
    SCOPED_FREE double *busy = tabulate(timeline, &timeline->by_cpu, BUSY, list, count);
    SCOPED_FREE double *softirq = tabulate(timeline, &timeline->by_cpu, SOFTIRQ, list, count);
    json_begin_array(json, "cpus");
    for (size_t i = 0; i < count; i++) {
        json_begin_object(json, NULL);
        json_number(json, "cpu", list[i].rank);
        write_line(timeline, busy, i, json, "busy");
        write_line(timeline, softirq, i, json, "softirq");
        json_end_object(json);
    }
    json_end_array(json);
}

static void begin_span(struct json *json, struct span span)
{
    json_begin_object(json, NULL);
    json_time(json, "start", span.start);
    json_time(json, "end", span.end);
}

static void write_audit(struct json *json, struct cpu_audit audit)
{
    double coverage = cpu_audit_coverage(audit);
    json_number(json, "coverage", round(coverage * 1e4) / 1e4);
    json_number(json, "missed_seconds",
                isnan(coverage) ? NAN : round((double)audit.missed / MILLISECOND) / 1e3);
}

static void write_shortfalls(const struct timeline *timeline, struct json *json)
{
    json_begin_array(json, "incomplete");
    vector_for_each (shortfall, &timeline->shortfalls) {
        begin_span(json, shortfall->part.span);
        json_string(json, "kind", shortfall->kind == SHORTFALL_LOST ? "lost" : "unseen");
        write_audit(json, shortfall->part.audit);
        json_end_object(json);
    }
    json_end_array(json);
}

void timeline_write_json(const struct timeline *timeline, size_t limit, struct sink *sink)
{
    struct json json = {.sink = sink};
    begin_span(&json, timeline->range);
    json_number(&json, "step_seconds", (double)timeline->step / SECOND);
    json_string(&json, "by", timeline->key);
    if (timeline->names_metric) {
        json_string(&json, "metric", timeline->metric->name);
        json_string(&json, "unit", timeline->metric->unit);
    }
    json_begin_array(&json, "covered");
    vector_for_each (span, &timeline->covered) {
        begin_span(&json, *span);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_begin_array(&json, "buckets");
    vector_for_each (bucket, &timeline->buckets) {
        begin_span(&json, bucket->span);
        json_number(&json, "covered_seconds", (double)bucket->covered / SECOND);
        write_audit(&json, bucket->audit);
        json_end_object(&json);
    }
    json_end_array(&json);
    write_shortfalls(timeline, &json);
    write_series(timeline, limit, &json);
    write_cpus(timeline, &json);
    json_end_object(&json);
}
