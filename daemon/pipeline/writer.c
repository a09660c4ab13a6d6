#include "daemon/pipeline/writer.h"

#include <errno.h>
#include <malloc.h>

#include "daemon/log.h"
#include "daemon/pipeline/spool.h"
#include "lib/base/hash_map.h"
#include "lib/base/text.h"
#include "lib/profile/merge.h"
#include "lib/profile/quality.h"

#define REPEAT_WARNINGS_AFTER (600 * SECOND)
#define RETRY_INTERVAL (5 * SECOND)
#define TRIM_INTERVAL (60 * SECOND)

enum {
    MAX_OPEN_BYTES = 64 << 20,
    MAX_UNSAVED_BYTES = 8 << 20,
    MAX_OTHER_UNSAVED_BYTES = 4 << 20, /* Of each stream but that of CPU time. */
    /* Beyond so many lost windows, neighbours are joined, which makes their times less exact. */
    MAX_WRITE_OFFS = 256,
    BUSY_SHARE_DIVISOR = 100, /* A target is busy from a hundredth of a CPU. */
    MAX_REMEMBERED_WARNINGS = 256,
    CPU_TIME_VALUE = 1,
};

DEFINE_HASH_MAP(time_map, int64_t)

struct writer {
    struct slice_queue *queue;
    struct recent *recent; /* This and the next two are by stream. */
    struct backlog backlogs[HISTORY_STREAMS];
    char *spools[HISTORY_STREAMS];
    struct symbolizer *symbolizer;
    struct history *history;
    char *bookmark_path;
    struct bookmark bookmark;     /* Of the latest slice in the open window. */
    int64_t retry_at, trimmed_at; /* Monotonic. */
    VECTOR(struct window_observer) observers;
    struct time_map warned_at; /* By the hash of the message. */
    pthread_t thread;
    bool running;

    pthread_mutex_t lock;
    struct writer_report report;
    struct profile *latest[HISTORY_STREAMS]; /* The header of each one's latest whole window. */
};

/* Trouble tends to recur with every window, and must not flood the log. */
static void warn_rarely_of(struct writer *writer, const char *topic, struct error *warning)
{
    if (writer->warned_at.count >= MAX_REMEMBERED_WARNINGS)
        time_map_deinit(&writer->warned_at);
    int64_t now = clock_monotonic();
    int64_t *last = time_map_put(&writer->warned_at, hash_bytes(topic, strlen(topic)));
    if (*last && now - *last < REPEAT_WARNINGS_AFTER) {
        error_destroy(warning);
        return;
    }
    *last = now;
    log_warning(warning);
}

static void warn_rarely(struct writer *writer, struct error *warning)
{
    if (warning)
        warn_rarely_of(writer, warning->message, warning);
}

static void log_history_warnings(struct writer *writer)
{
    for (struct error *warning; (warning = history_take_warning(writer->history));)
        log_warning(warning);
}

/* One cause may have any number of subjects, and the first stands for them all. */
static void log_sampling_trouble(struct writer *writer, const struct profile *window)
{
    vector_for_each (note, &window->notes) {
        if (note->counter != QUALITY_SAMPLES && note->counter != QUALITY_LOST)
            continue;
        const char *cause = profile_string(window, note->cause);
        const char *lead = note->counter ? "samples were lost" : profile_string(window, note->subject);
        warn_rarely_of(writer, cause,
                       error_remedy(error_create("%s%s%s", lead, *lead ? ": " : "", cause), "%s",
                                    profile_string(window, note->remedy)));
    }
}

static void begin_step(struct writer *writer, enum writer_step step)
{
    SCOPED_LOCK(&writer->lock);
    writer->report.step = step;
    writer->report.step_began = clock_monotonic();
}

static bool is_shut_out(const struct writer *writer, const struct error *failure)
{
    return failure && !history_has_folder(writer->history) &&
           (failure->code == EROFS || failure->code == EACCES || failure->code == ENOENT);
}

/* Logs only the start and the end of a run of failures. */
static void note_outcome(struct writer *writer, struct error *failure, const struct error *spool_failure)
{
    struct writer_report *report = &writer->report;
    bool was_failing = *report->problem;
    {
        SCOPED_LOCK(&writer->lock);
        report->unsaved_windows = writer->recent[HISTORY_CPU].unsaved.count;
        report->write_failures += failure != NULL;
        report->is_shut_out = is_shut_out(writer, failure);
        snprintf(report->problem, sizeof(report->problem), "%s", failure ? failure->message : "");
        snprintf(report->spool_problem, sizeof(report->spool_problem), "%s",
                 spool_failure ? spool_failure->message : "");
    }
    if (failure && !was_failing)
        log_error(error_remedy(failure, "%s%sSampling goes on. The newest windows wait in memory meanwhile.",
                               failure->remedy ? failure->remedy : "", failure->remedy ? "\n" : ""));
    else
        error_destroy(failure);
    if (was_failing && !failure)
        log_info("history is being written again");
}

static void count_dropped(struct writer *writer, enum history_stream stream, struct backlog_loss loss)
{
    if (!loss.windows || stream != HISTORY_CPU)
        return;
    warn_rarely(writer, error_remedy(error_create("windows that could not be saved are being dropped"),
                                     "`smolder status` counts them, and so will a query of their time."));
    SCOPED_LOCK(&writer->lock);
    writer->report.dropped.windows += loss.windows;
    writer->report.dropped.samples += loss.samples;
    writer->report.dropped.cpu_time += loss.cpu_time;
    writer->report.quality[QUALITY_LOST] += loss.samples;
}

static void count_blindness(struct writer_report *report, const struct profile *window)
{
    struct span span = profile_extent(window);
    int64_t missed = (int64_t)window->audit.missed;
    bool blind = !window->audit.sampled && missed > (span.end - span.start) / BUSY_SHARE_DIVISOR;
    report->blind_windows = blind ? report->blind_windows + 1 : 0;
    report->blind_time = blind ? report->blind_time + missed : 0;
}

static void observe(struct writer *writer, enum history_stream stream, const struct profile *window)
{
    vector_for_each (observer, &writer->observers)
        if (observer->stream == stream)
            observer->observe(observer->context, window);
    if (stream == HISTORY_CPU)
        log_sampling_trouble(writer, window);
    struct profile *header = profile_create();
    profile_merge_header(header, window);
    SCOPED_LOCK(&writer->lock);
    profile_destroy(writer->latest[stream]);
    writer->latest[stream] = header;
    if (stream == HISTORY_CPU)
        count_blindness(&writer->report, window);
}

/* Saves the oldest unsaved window, and hands it over as @taken unless it has to stay. */
static struct error *save_oldest(struct writer *writer, enum history_stream stream,
                                 struct unsaved_window *taken)
{
    begin_step(writer, WRITER_SAVING);
    SCOPED(profile_deinit) struct profile scratch;
    profile_init(&scratch);
    const struct profile *window = unsaved_window_unpack(writer->recent[stream].unsaved.items, &scratch);
    struct error *failure = history_append(writer->history, window);
    /* Without an errno, the fault is in the window itself, and trying again would block the rest. */
    if (!failure || !failure->code)
        *taken = backlog_take_oldest(&writer->backlogs[stream], history_mark(writer->history, stream));
    if (failure && !failure->code)
        count_dropped(writer, stream, (struct backlog_loss){.windows = 1, .cpu_time = window->audit.sampled});
    SCOPED_LOCK(&writer->lock);
    writer->report.saved_windows += !failure && stream == HISTORY_CPU;
    return failure;
}

/* Saves what it can, and keeps the rest in bounds. @newest, if any, has yet to be observed. */
static struct error *save_backlog(struct writer *writer, enum history_stream stream,
                                  const struct profile *newest)
{
    struct error *failure = NULL;
    struct unsaved_window last_taken = {0};
    while (writer->recent[stream].unsaved.count && !failure) {
        unsaved_window_deinit(&last_taken);
        failure = save_oldest(writer, stream, &last_taken);
    }
    log_history_warnings(writer);
    if (newest)
        observe(writer, stream, newest);
    unsaved_window_deinit(&last_taken);
    count_dropped(writer, stream,
                  backlog_trim(&writer->backlogs[stream], "history could not be written for too long"));
    return failure;
}

static void keep_later(struct error **kept, struct error *error)
{
    if (!error)
        return;
    error_destroy(*kept);
    *kept = error;
}

static void save_backlogs(struct writer *writer, bool closes_windows)
{
    history_set_limits(writer->history, writer_report(writer).limits);
    struct error *failure = NULL, *spool_failure = NULL;
    for (size_t stream = HISTORY_STREAMS; stream-- > 0;) {
        struct backlog *backlog = &writer->backlogs[stream];
        bool closes = closes_windows && backlog->recent->open;
        keep_later(&failure, save_backlog(writer, stream, closes ? backlog_add_open_window(backlog) : NULL));
    }
    for (size_t stream = 0; stream < HISTORY_STREAMS && !spool_failure; stream++)
        spool_failure = backlog_spool(&writer->backlogs[stream]);
    note_outcome(writer, failure, spool_failure);
    warn_rarely(writer, spool_failure);
    writer->retry_at = clock_monotonic() + RETRY_INTERVAL;
}

static bool has_backlog(const struct writer *writer)
{
    for (size_t stream = 0; stream < HISTORY_STREAMS; stream++)
        if (writer->recent[stream].unsaved.count)
            return true;
    return false;
}

static void close_windows(struct writer *writer)
{
    save_backlogs(writer, true);
    bookmark_write(writer->bookmark_path, writer->bookmark);
    warn_rarely(writer, history_maintain(writer->history, clock_realtime()));
    log_history_warnings(writer);
    /* Pages that go back after each window only have to be faulted in again for the next. */
    if (clock_monotonic() - writer->trimmed_at >= TRIM_INTERVAL) {
        malloc_trim(0);
        writer->trimmed_at = clock_monotonic();
    }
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

static bool take_slice(struct writer *writer, struct slice *slice)
{
    begin_step(writer, WRITER_IDLE);
    while (has_backlog(writer) && !slice_queue_wait(writer->queue, writer->retry_at)) {
        save_backlogs(writer, false);
        begin_step(writer, WRITER_IDLE);
    }
    return slice_queue_take(writer->queue, slice);
}

static void log_leftovers(const struct writer *writer)
{
    size_t count = writer->recent[HISTORY_CPU].unsaved.count;
    if (count && *writer->report.spool_problem)
        log_error(error_create("up to %zu windows are lost: %s", count, writer->report.problem));
    else if (count)
        log_info("%zu unsaved windows wait in %s for the next start", count, writer->spools[HISTORY_CPU]);
}

static void name_slice(struct writer *writer, struct slice *slice, struct profile *named[HISTORY_STREAMS])
{
    begin_step(writer, WRITER_NAMING);
    named[HISTORY_CPU] = TAKE(slice->write_off);
    for (size_t i = 0; i < MAX_KINDS && slice->windows[i]; i++) {
        enum history_stream stream = history_stream_of(window_header(slice->windows[i]));
        named[stream] = profile_create();
        window_resolve(slice->windows[i], writer->symbolizer, named[stream]);
    }
    slice_destroy_windows(slice);
}

static void write_slice(struct writer *writer, struct slice *slice)
{
    struct profile *named[HISTORY_STREAMS] = {0};
    name_slice(writer, slice, named);
    count_samples(writer, named[HISTORY_CPU]);
    /* The clock was stepped, or a slice was dropped. */
    const struct profile *open = writer->recent[HISTORY_CPU].open;
    if (open && profile_extent(open).end != profile_extent(named[HISTORY_CPU]).start)
        close_windows(writer);
    /* Requests wait for CPU time, so it goes last. */
    size_t open_bytes = 0;
    for (size_t stream = HISTORY_STREAMS; stream-- > 0;) {
        if (!named[stream])
            continue;
        recent_add(&writer->recent[stream], slice, named[stream]);
        open_bytes += profile_memory(writer->recent[stream].open);
    }
    writer->bookmark = slice->bookmark;
    if (slice->ends_window || open_bytes > MAX_OPEN_BYTES)
        close_windows(writer);
}

static void *write_slices(void *context)
{
    struct writer *writer = context;
    thread_drop_priority();
    {
        SCOPED_LOCK(&writer->lock);
        writer->report.thread = thread_self();
    }
    for (struct slice slice; take_slice(writer, &slice);)
        write_slice(writer, &slice);
    if (writer->recent[HISTORY_CPU].open)
        close_windows(writer);
    else if (has_backlog(writer))
        save_backlogs(writer, false);
    if (writer->bookmark.time)
        unlink(writer->bookmark_path);
    log_leftovers(writer);
    return NULL;
}

static void init_backlog(struct writer *writer, enum history_stream stream, const char *socket_path)
{
    bool is_cpu = stream == HISTORY_CPU;
    writer->spools[stream] =
        is_cpu ? string_format("%s" SPOOL_SUFFIX, socket_path)
               : string_format("%s.%s" SPOOL_SUFFIX, socket_path, history_stream_name(stream));
    writer->backlogs[stream] =
        (struct backlog){.recent = &writer->recent[stream],
                         .spool = writer->spools[stream],
                         .limits = {is_cpu ? MAX_UNSAVED_BYTES : MAX_OTHER_UNSAVED_BYTES, MAX_WRITE_OFFS}};
}

struct error *writer_create(const struct writer_options *options, struct writer **writer)
{
    struct writer *created = memory_allocate(1, sizeof(*created));
    created->queue = options->queue;
    created->recent = options->recent;
    created->report.limits = options->limits;
    created->report.step_began = clock_monotonic();
    created->bookmark_path = string_format("%s" BOOKMARK_SUFFIX, options->socket_path);
    for (size_t stream = 0; stream < HISTORY_STREAMS; stream++)
        init_backlog(created, stream, options->socket_path);
    struct error *error = symbolizer_create(options->symbols, &created->symbolizer);
    if (!error)
        error = history_open(options->state_directory, options->limits, &created->history);
    if (error) {
        writer_destroy(created);
        return error;
    }
    log_history_warnings(created);
    for (size_t stream = 0; stream < HISTORY_STREAMS; stream++)
        created->recent[stream].saved = history_mark(created->history, stream);
    *writer = created;
    return NULL;
}

void writer_add_observer(struct writer *writer, struct window_observer observer)
{
    vector_push(&writer->observers, observer);
}

static void resume(struct writer *writer)
{
    for (size_t stream = 0; stream < HISTORY_STREAMS; stream++)
        log_warning(backlog_restore(&writer->backlogs[stream], history_past_end(writer->history, stream)));
    int64_t end = history_past_end(writer->history, HISTORY_CPU);
    const struct unsaved_list *restored = &writer->recent[HISTORY_CPU].unsaved;
    if (restored->count) {
        log_info("took over %zu unsaved windows from %s", restored->count, writer->spools[HISTORY_CPU]);
        end = restored->items[restored->count - 1].span.end;
    }
    writer->report.unsaved_windows = restored->count;
    writer->report.resumed_from = end;
    writer->report.crashed_at = bookmark_read(writer->bookmark_path);
}

struct error *writer_start(struct writer *writer)
{
    resume(writer);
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
    for (size_t stream = 0; stream < HISTORY_STREAMS; stream++) {
        backlog_deinit(&writer->backlogs[stream]);
        free(writer->spools[stream]);
        profile_destroy(writer->latest[stream]);
    }
    free(writer->bookmark_path);
    vector_deinit(&writer->observers);
    time_map_deinit(&writer->warned_at);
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

void writer_copy_latest(struct writer *writer, enum history_stream stream, struct profile *profile)
{
    SCOPED_LOCK(&writer->lock);
    if (writer->latest[stream])
        profile_merge_header(profile, writer->latest[stream]);
}
