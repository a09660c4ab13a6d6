#include "lib/explain/evidence.h"

#include <errno.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/explain/group.h"
#include "lib/explain/signals_build.h"
#include "lib/profile/merge.h"

#define LOOK_BACK (3600 * SECOND)
#define SHORT_LOOK_BACK (600 * SECOND)

struct gatherer {
    struct stream_reader reader;
    struct view labels;
    const struct span *spans;
    const struct profile *totals; /* Of CPU time. */
};

void evidence_init(struct evidence *evidence)
{
    *evidence = (struct evidence){0};
    signal_set_init(&evidence->signals);
    profile_init(&evidence->uncounted);
}

void evidence_deinit(struct evidence *evidence)
{
    signal_set_deinit(&evidence->signals);
    vector_deinit(&evidence->episodes);
    vector_for_each (note, &evidence->notes)
        free(*note);
    vector_deinit(&evidence->notes);
    profile_deinit(&evidence->uncounted);
}

int64_t evidence_end(const struct evidence *evidence)
{
    size_t count = evidence->signals.windows.count;
    return count ? evidence->signals.windows.items[count - 1].span.end : 0;
}

/* Reads the period with the time before it, and the baseline if there is one, into a new @profile. */
static struct error *read_around(const struct gatherer *gatherer, struct smol_selection selection,
                                 int64_t look_back, struct profile *profile)
{
    struct span baseline = gatherer->spans[BEFORE], *range = &selection.range;
    *range = (struct span){gatherer->spans[AFTER].start - look_back, gatherer->spans[AFTER].end};
    /* No window is so long that it lies in both. */
    bool is_apart =
        baseline.end < range->start - SHORT_LOOK_BACK || baseline.start > range->end + SHORT_LOOK_BACK;
    if (baseline.end && !is_apart) {
        range->start = baseline.start < range->start ? baseline.start : range->start;
        range->end = baseline.end > range->end ? baseline.end : range->end;
    }
    TRY(gatherer->reader.read(gatherer->reader.context, &selection, profile));
    if (!baseline.end || !is_apart)
        return NULL;
    SCOPED(profile_deinit) struct profile more;
    profile_init(&more);
    *range = baseline;
    TRY(gatherer->reader.read(gatherer->reader.context, &selection, &more));
    profile_merge(profile, &more, true);
    return NULL;
}

/* A stream that history lacks is no fault. One that is too large to read for an hour may fit for less. */
static void add_stream(struct evidence *evidence, const struct gatherer *gatherer, const struct view *view,
                       enum signal_source source, int64_t look_back)
{
    struct smol_selection selection = {.keep_times = true,
                                       .totals_only = source == SOURCE_COUNTERS,
                                       .labels_for = source == SOURCE_WAITS ? &gatherer->labels : NULL,
                                       .stream = source == SOURCE_WAITS ? HISTORY_WAITS : HISTORY_COUNTERS};
    for (;; look_back = SHORT_LOOK_BACK) {
        SCOPED(profile_deinit) struct profile profile;
        profile_init(&profile);
        struct error *error = read_around(gatherer, selection, look_back, &profile);
        if (!error)
            signals_add(&evidence->signals, source, &profile, view);
        if (!error && source == SOURCE_COUNTERS)
            profile_merge_own_remarks(&evidence->uncounted, &profile, gatherer->totals);
        /* A daemon that keeps no such stream refuses the question. */
        bool is_settled = !error || error->code == ENODATA || error->usage;
        if (!is_settled && look_back == SHORT_LOOK_BACK)
            vector_push(&evidence->notes,
                        string_format("the %s are left out: %s",
                                      source == SOURCE_WAITS ? "waits" : "counters", error->message));
        error_destroy(error);
        if (is_settled || look_back == SHORT_LOOK_BACK)
            return;
    }
}

/* They show a change that leaves a program's total as it was, and where in a program its work lies. */
static void add_latest_stacks(struct signal_set *signals, const struct gatherer *gatherer,
                              const struct view *view)
{
    int64_t end = gatherer->spans[AFTER].end;
    struct span range = {end - signal_affordable_time(signals, end), end};
    SCOPED(profile_deinit) struct profile profile;
    profile_init(&profile);
    struct smol_selection selection = {.range = range, .keep_times = true, .labels_for = &gatherer->labels};
    struct error *error = gatherer->reader.read(gatherer->reader.context, &selection, &profile);
    if (!error)
        signals_add(signals, SOURCE_STACKS, &profile, view);
    error_destroy(error);
}

struct error *evidence_gather(struct evidence *evidence, struct stream_reader reader, const struct view *view,
                              const struct span *spans)
{
    char comm[] = "comm", *keys[] = {comm, GROUP_KEYS};
    SCOPED(profile_deinit) struct profile totals;
    profile_init(&totals);
    struct gatherer gatherer = {reader, *view, spans, &totals};
    gatherer.labels.roots.items = keys;
    gatherer.labels.roots.count = ARRAY_LENGTH(keys);
    gatherer.labels.roots_given = true;
    int64_t look_back = spans[BEFORE].end ? SHORT_LOOK_BACK : LOOK_BACK;

    TRY(read_around(
        &gatherer,
        (struct smol_selection){.keep_times = true, .totals_only = true, .labels_for = &gatherer.labels},
        look_back, &totals));
    if (!totals.spans.count)
        return NULL;
    signals_add_totals(&evidence->signals, &totals, view, spans[AFTER]);
    add_latest_stacks(&evidence->signals, &gatherer, view);
    add_stream(evidence, &gatherer, view, SOURCE_WAITS, look_back);
    add_stream(evidence, &gatherer, view, SOURCE_COUNTERS, look_back);
    episodes_find(&evidence->signals, &evidence->episodes);
    return NULL;
}
