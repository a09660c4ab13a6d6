#include "daemon/pipeline/sampler.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "daemon/threads.h"
#include "lib/store/stream.h"

/* However many clients ask, cuts are this far apart. */
#define SHORTEST_SLICE (50 * MILLISECOND)
/* Lateness that is rounded away, so that windows end on round times and abut. */
#define BOUNDARY_SLACK (40 * MILLISECOND)

enum {
    /* Requested cuts leave the rest of the queue to whole windows. */
    MAX_QUEUED_CUTS = 8,
    MAX_OPEN_BYTES = 32 << 20,
};

struct sampler {
    struct slice_queue *queue;
    int wake_fd;
    pthread_t thread;
    atomic_bool stopping;
    _Atomic int64_t window, cut_requested_at;

    pthread_mutex_t lock;
    struct sampler_report report;

    /* The thread's own, while it runs. */
    struct recorder *recorder;
    int64_t sealed_at, window_ends_at; /* Monotonic. */
    int64_t boundary, last_end;        /* On the wall clock. */
    struct bookmark crashed_at;
    int64_t saved_until;
};

static void plan_window(struct sampler *sampler)
{
    int64_t now = clock_realtime(), left = sampler->window - now % sampler->window;
    sampler->boundary = now + left;
    sampler->window_ends_at = clock_monotonic() + left;
}

static void align_span(struct sampler *sampler, struct span *span, bool ends_window)
{
    if (llabs(span->start - sampler->last_end) < 2 * BOUNDARY_SLACK && sampler->last_end < span->end)
        span->start = sampler->last_end;
    if (ends_window && llabs(span->end - sampler->boundary) < BOUNDARY_SLACK &&
        span->start < sampler->boundary)
        span->end = sampler->boundary;
    sampler->last_end = span->end;
}

static void seal(struct sampler *sampler, bool ends_window)
{
    struct slice slice = {.started_at = sampler->sealed_at, .ends_window = ends_window};
    slice.sealed_at = sampler->sealed_at = clock_monotonic();
    struct span span = recorder_end_window(sampler->recorder);
    bool is_first = !sampler->last_end;
    align_span(sampler, &span, ends_window);
    slice.bookmark = (struct bookmark){span.end, recorder_mark(sampler->recorder)};
    struct span spans[HISTORY_STREAMS] = {span, span, span};
    /* Only CPU time can account for a downtime. The other streams have a gap there. */
    bookmark_book_downtime(sampler->crashed_at, slice.bookmark, sampler->saved_until, &spans[HISTORY_CPU],
                           collector_header(recorder_stream(sampler->recorder, 0)));
    sampler->crashed_at = (struct bookmark){0};
    /* The others were running already while the program that samples waits was loaded. */
    if (is_first && slice.sealed_at - slice.started_at < span.end - span.start)
        spans[HISTORY_WAITS].start = span.end - (slice.sealed_at - slice.started_at);
    struct stream *stream;
    for (size_t i = 0; (stream = recorder_stream(sampler->recorder, i)); i++)
        slice.windows[i] = collector_seal(stream, spans[history_stream_of(collector_header(stream))]);
    slice_queue_add(sampler->queue, slice);
}

/* When to seal next. A cut that would leave a sliver waits for the window's end. */
static int64_t next_seal(struct sampler *sampler, int64_t now)
{
    if (sampler->cut_requested_at < sampler->sealed_at ||
        slice_queue_count(sampler->queue) >= MAX_QUEUED_CUTS)
        return sampler->window_ends_at;
    int64_t earliest = sampler->sealed_at + SHORTEST_SLICE, cut = earliest > now ? earliest : now;
    return cut + SHORTEST_SLICE < sampler->window_ends_at ? cut : sampler->window_ends_at;
}

static size_t open_bytes(const struct sampler *sampler)
{
    size_t bytes = 0;
    for (size_t i = 0; recorder_stream(sampler->recorder, i); i++)
        bytes += collector_open_bytes(recorder_stream(sampler->recorder, i));
    return bytes;
}

static void note_progress(struct sampler *sampler, int64_t now, bool check_target)
{
    bool exited = check_target && recorder_target_exited(sampler->recorder);
    size_t ring_bytes = recorder_ring_bytes(sampler->recorder);
    SCOPED_LOCK(&sampler->lock);
    sampler->report.polled_at = now;
    if (!sampler->report.thread.tid)
        sampler->report.thread = thread_self();
    sampler->report.ring_bytes = ring_bytes;
    sampler->report.target_exited |= exited;
}

static int64_t step(void *context, bool is_woken)
{
    struct sampler *sampler = context;
    if (is_woken)
        eventfd_read(sampler->wake_fd, &(eventfd_t){0});
    if (sampler->stopping)
        return RECORDER_STOP;
    int64_t now = clock_monotonic();
    bool ends_window = now >= sampler->window_ends_at || open_bytes(sampler) > MAX_OPEN_BYTES;
    bool due = ends_window || now >= next_seal(sampler, now);
    note_progress(sampler, now, due);
    if (due)
        seal(sampler, ends_window);
    if (ends_window)
        plan_window(sampler);
    return next_seal(sampler, clock_monotonic());
}

static void *collect(void *context)
{
    struct sampler *sampler = context;
    /* The downtime gets a window of its own. */
    if (sampler->crashed_at.time)
        seal(sampler, true);
    plan_window(sampler);
    recorder_run(sampler->recorder, (struct recorder_client){step, sampler, sampler->wake_fd});
    seal(sampler, true);
    return NULL;
}

struct error *sampler_create(struct slice_queue *queue, struct sampler **sampler)
{
    int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0)
        return error_from_errno(errno, "cannot start the collector");
    *sampler = memory_allocate(1, sizeof(**sampler));
    (*sampler)->queue = queue;
    (*sampler)->wake_fd = wake_fd;
    return NULL;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    sampler_stop(sampler);
    close(sampler->wake_fd);
    free(sampler);
}

void sampler_resume(struct sampler *sampler, struct bookmark crashed_at, int64_t saved_until)
{
    sampler->crashed_at = crashed_at;
    sampler->saved_until = saved_until;
}

static void report_waits(struct sampler_report *report, const struct kind_options *options,
                         const struct error *refusal)
{
    report->look_frequency = options && !refusal ? options->look_frequency : 0;
    if (report->look_frequency)
        return;
    snprintf(report->waits_reason, sizeof(report->waits_reason), "%s",
             refusal ? refusal->message : "--waits off was chosen");
    snprintf(report->waits_remedy, sizeof(report->waits_remedy), "%s",
             refusal && refusal->remedy ? refusal->remedy : "");
}

struct error *sampler_start(struct sampler *sampler, const struct recorder_options *options)
{
    TRY(recorder_create(options, &sampler->recorder));
    sampler->stopping = false;
    sampler->sealed_at = clock_monotonic();
    sampler->last_end = 0;
    SCOPED_LOCK(&sampler->lock);
    struct sampler_report *report = &sampler->report;
    *report = (struct sampler_report){.frequency = options->sampling.frequency,
                                      .ring_bytes = recorder_ring_bytes(sampler->recorder),
                                      .polled_at = sampler->sealed_at};
    snprintf(report->target, sizeof(report->target), "%s", recorder_description(sampler->recorder));
    const struct error *fallback = recorder_fallback(sampler->recorder);
    report->capture = fallback ? "perf" : "bpf";
    snprintf(report->capture_reason, sizeof(report->capture_reason), "%s",
             fallback ? fallback->message : "it is safe and allowed here");
    report_waits(report, options->kind_options, recorder_refusal(sampler->recorder));
    struct error *error = thread_start(&sampler->thread, "collector", collect, sampler);
    if (error)
        recorder_destroy(TAKE(sampler->recorder));
    return error;
}

void sampler_stop(struct sampler *sampler)
{
    if (!sampler->recorder)
        return;
    sampler->stopping = true;
    eventfd_write(sampler->wake_fd, 1);
    pthread_join(sampler->thread, NULL);
    recorder_destroy(TAKE(sampler->recorder));
}

void sampler_set_window(struct sampler *sampler, int64_t window)
{
    sampler->window = window;
}

int64_t sampler_request_cut(struct sampler *sampler)
{
    SCOPED_LOCK(&sampler->lock);
    int64_t now = clock_monotonic();
    sampler->cut_requested_at = now;
    eventfd_write(sampler->wake_fd, 1);
    return now;
}

struct sampler_report sampler_report(struct sampler *sampler)
{
    SCOPED_LOCK(&sampler->lock);
    sampler->report.window = sampler->window;
    return sampler->report;
}
