#include "daemon/writer.h"

#include <malloc.h>

#include "daemon/log.h"
#include "daemon/threads.h"
#include "lib/base/text.h"
#include "lib/profile/merge.h"
#include "lib/profile/quality.h"

#define REPEAT_WARNINGS_AFTER (600 * SECOND)

enum {
    MAX_OPEN_BYTES = 64 << 20,
    MAX_UNSAVED_BYTES = 16 << 20,
    MAX_REMEMBERED_WARNINGS = 256,
    CPU_TIME_VALUE = 1,
};

DEFINE_HASH_MAP(time_map, int64_t)

struct writer {
    struct slice_queue *queue;
    struct recent *recent;
    struct symbolizer *symbolizer;
    struct history *history;
    VECTOR(struct window_observer) observers;
    struct time_map warned_at; /* By the hash of the message. */
    pthread_t thread;
    bool running;

    pthread_mutex_t lock;
    struct writer_report report;
    struct profile *latest; /* The header of the latest whole window. */
};

/* Trouble tends to recur with every window, and must not flood the log. */
static void warn_rarely(struct writer *writer, struct error *warning)
{
    if (!warning)
        return;
    if (writer->warned_at.count >= MAX_REMEMBERED_WARNINGS)
        time_map_deinit(&writer->warned_at);
    int64_t now = clock_monotonic();
    int64_t *last = time_map_put(&writer->warned_at, hash_bytes(warning->message, strlen(warning->message)));
    if (*last && now - *last < REPEAT_WARNINGS_AFTER) {
        error_destroy(warning);
        return;
    }
    *last = now;
    log_warning(warning);
}

static void log_history_warnings(struct writer *writer)
{
    for (struct error *warning; (warning = history_take_warning(writer->history));)
        log_warning(warning);
}

static void log_sampling_trouble(struct writer *writer, const struct profile *window)
{
    vector_for_each (note, &window->notes)
        if (note->counter == QUALITY_SAMPLES || note->counter == QUALITY_LOST)
            warn_rarely(writer, error_remedy(error_create("%s%s", note->counter ? "samples were lost: " : "",
                                                          profile_string(window, note->cause)),
                                             "%s", profile_string(window, note->remedy)));
}

/* Logs only the start and the end of a run of failures. */
static void note_outcome(struct writer *writer, struct error *failure, uint64_t saved, uint64_t dropped)
{
    struct writer_report *report = &writer->report;
    bool was_failing = *report->problem;
    {
        SCOPED_LOCK(&writer->lock);
        report->saved_windows += saved;
        report->dropped_windows += dropped;
        report->unsaved_windows = writer->recent->unsaved.count;
        report->write_failures += failure != NULL;
        snprintf(report->problem, sizeof(report->problem), "%s", failure ? failure->message : "");
    }
    if (failure && !was_failing)
        log_error(error_remedy(failure, "%s%sSampling goes on. The newest windows wait in memory meanwhile.",
                               failure->remedy ? failure->remedy : "", failure->remedy ? "\n" : ""));
    else
        error_destroy(failure);
    if (dropped)
        warn_rarely(writer, error_remedy(error_create("windows that could not be saved are being dropped"),
                                         "History will have a gap. `smolder status` counts them."));
    if (was_failing && !failure)
        log_info("history is being written again");
}

static size_t unsaved_bytes(const struct recent *recent)
{
    size_t bytes = 0;
    vector_for_each (window, &recent->unsaved)
        bytes += profile_memory(*window);
    return bytes;
}

static void observe(struct writer *writer, const struct profile *window)
{
    log_sampling_trouble(writer, window);
    vector_for_each (observer, &writer->observers)
        observer->observe(observer->context, window);
    struct profile *header = profile_create();
    profile_merge_header(header, window);
    SCOPED_LOCK(&writer->lock);
    profile_destroy(writer->latest);
    writer->latest = header;
}

static void close_window(struct writer *writer)
{
    struct recent *recent = writer->recent;
    const struct profile *window = recent_close_window(recent);
    history_set_limits(writer->history, writer_report(writer).limits);
    struct error *failure = NULL;
    size_t saved = 0, dropped = 0;
    while (saved < recent->unsaved.count &&
           !(failure = history_append(writer->history, recent->unsaved.items[saved])))
        saved++;
    observe(writer, window);
    struct history_mark mark = history_mark(writer->history);
    recent_drop_oldest(recent, saved, mark);
    /* Without an errno, the fault is in the window itself, and trying again would block the rest. */
    for (; unsaved_bytes(recent) > MAX_UNSAVED_BYTES || (failure && !failure->code && !dropped); dropped++)
        recent_drop_oldest(recent, 1, mark);
    note_outcome(writer, failure, saved, dropped);
    warn_rarely(writer, history_maintain(writer->history, clock_realtime()));
    log_history_warnings(writer);
    malloc_trim(0);
}

static void count_samples(struct writer *writer, const struct profile *named)
{
    double sampled_time = profile_total(named, CPU_TIME_VALUE);
    SCOPED_LOCK(&writer->lock);
    writer->report.sampled_time += sampled_time;
    for (size_t counter = 0; counter < QUALITY_COUNTERS; counter++)
        writer->report.quality[counter] += named->quality[counter];
    cpu_audit_add(&writer->report.audit, named->audit);
}

static void *write_slices(void *context)
{
    struct writer *writer = context;
    struct recent *recent = writer->recent;
    for (struct slice slice; slice_queue_take(writer->queue, &slice);) {
        struct profile *named = profile_create();
        window_resolve(slice.window, writer->symbolizer, named);
        window_destroy(TAKE(slice.window));
        count_samples(writer, named);
        /* The clock was stepped, or a slice was dropped. */
        if (recent->open && profile_extent(recent->open).end != profile_extent(named).start)
            close_window(writer);
        recent_add(recent, &slice, named);
        if (slice.ends_window || profile_memory(recent->open) > MAX_OPEN_BYTES)
            close_window(writer);
    }
    if (recent->open)
        close_window(writer);
    if (recent->unsaved.count)
        log_error(error_create("%zu windows are lost: %s", recent->unsaved.count, writer->report.problem));
    return NULL;
}

struct error *writer_create(const struct writer_options *options, struct writer **writer)
{
    struct writer *created = memory_allocate(1, sizeof(*created));
    created->queue = options->queue;
    created->recent = options->recent;
    created->report.limits = options->limits;
    struct error *error = symbolizer_create(options->symbols, &created->symbolizer);
    if (!error)
        error = history_open(options->state_directory, options->limits, &created->history);
    if (error) {
        writer_destroy(created);
        return error;
    }
    log_history_warnings(created);
    struct history_past past = history_past(created->history);
    created->report.resumed_from = past.end;
    created->report.was_interrupted = past.was_interrupted;
    created->recent->saved = history_mark(created->history);
    *writer = created;
    return NULL;
}

void writer_add_observer(struct writer *writer, struct window_observer observer)
{
    vector_push(&writer->observers, observer);
}

struct error *writer_start(struct writer *writer)
{
    TRY(thread_start(&writer->thread, "writer", write_slices, writer));
    writer->running = true;
    return NULL;
}

void writer_stop(struct writer *writer)
{
    if (!writer || !writer->running)
        return;
    slice_queue_close(writer->queue);
    pthread_join(writer->thread, NULL);
    writer->running = false;
}

void writer_destroy(struct writer *writer)
{
    if (!writer)
        return;
    writer_stop(writer);
    history_close(writer->history);
    if (writer->symbolizer)
        symbolizer_destroy(writer->symbolizer);
    vector_deinit(&writer->observers);
    time_map_deinit(&writer->warned_at);
    profile_destroy(writer->latest);
    free(writer);
}

void writer_set_limits(struct writer *writer, struct history_limits limits)
{
    SCOPED_LOCK(&writer->lock);
    writer->report.limits = limits;
}

struct writer_report writer_report(struct writer *writer)
{
    SCOPED_LOCK(&writer->lock);
    return writer->report;
}

void writer_copy_latest(struct writer *writer, struct profile *profile)
{
    SCOPED_LOCK(&writer->lock);
    if (writer->latest)
        profile_merge_header(profile, writer->latest);
}
