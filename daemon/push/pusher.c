#include "daemon/push/pusher.h"

#include <sys/utsname.h>

#include "daemon/log.h"
#include "daemon/push/pyroscope.h"
#include "daemon/threads.h"
#include "lib/http/call.h"

#define FIRST_BACKOFF SECOND
#define LONGEST_BACKOFF (60 * SECOND)
#define WARNING_INTERVAL (60 * SECOND)
#define SEND_TIMEOUT (20 * SECOND)
#define FAREWELL_TIMEOUT (3 * SECOND)
/* The server refuses what is an hour old. */
#define OLDEST_UPLOAD (SECOND * 55 * 60)

enum {
    MAX_QUEUED_BYTES = 8 << 20,
    MAX_QUEUED_UPLOADS = 16384,
    MAX_COMPLAINT = 400,
    PATIENCE = 4, /* How many rebuffs an upload takes before later ones go ahead of it. */
};

enum outcome {
    UPLOAD_ACCEPTED,
    UPLOAD_REFUSED,  /* For good. */
    UPLOAD_REBUFFED, /* For now, and perhaps for a fault of its own, such as being above a lowered limit. */
    UPLOAD_POSTPONED,
};

struct pusher {
    pthread_t thread;
    atomic_bool cancelled;
    struct http_session session; /* The thread's own. */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    char *ingest_url, *labels, *tenant, *service_key; /* NULL when off. */
    struct upload_list queue;                         /* Oldest first. */
    size_t queued_bytes;
    int64_t backoff, retry_at, quiet_until;
    bool has_warned, closing, finished;
    struct pusher_report report;
};

static struct upload take(struct pusher *pusher, size_t position)
{
    struct upload_list *queue = &pusher->queue;
    struct upload *place = queue->items + position, taken = *place;
    memmove(place, place + 1, (--queue->count - position) * sizeof(taken));
    pusher->queued_bytes -= taken.size;
    return taken;
}

static size_t find_next(const struct pusher *pusher)
{
    const struct upload *uploads = pusher->queue.items;
    size_t next = 0;
    for (size_t i = 1; i < pusher->queue.count && uploads[next].rebuffs >= PATIENCE; i++)
        if (uploads[i].rebuffs / PATIENCE < uploads[next].rebuffs / PATIENCE)
            next = i;
    return next;
}

/*
 * Pyroscope 2 answers only once an upload is stored, which takes about half a second. So a window's
 * services go together, unless the server is failing. They share no series, so their order is free.
 */
static size_t take_batch(struct pusher *pusher, struct upload *batch)
{
    size_t count = 0, most = pusher->backoff ? 1 : HTTP_MOST_EXCHANGES;
    while (count < most && pusher->queue.count) {
        size_t next = find_next(pusher);
        if (count && pusher->queue.items[next].span.start != batch->span.start)
            break;
        batch[count++] = take(pusher, next);
    }
    return count;
}

static void enqueue(struct pusher *pusher, struct upload upload)
{
    struct upload_list *queue = &pusher->queue;
    vector_push(queue, upload);
    pusher->queued_bytes += upload.size;
    struct upload *place = queue->items + queue->count - 1;
    for (; place > queue->items && place[-1].span.start >= upload.span.start; place--)
        *place = place[-1];
    *place = upload;
}

static void drop_excess(struct pusher *pusher)
{
    const struct upload_list *queue = &pusher->queue;
    for (; queue->count && (!pusher->ingest_url || pusher->queued_bytes > MAX_QUEUED_BYTES ||
                            queue->count > MAX_QUEUED_UPLOADS ||
                            queue->items[0].span.start < clock_realtime() - OLDEST_UPLOAD);
         pusher->report.dropped++) {
        struct upload oldest = take(pusher, 0);
        upload_deinit(&oldest);
    }
}

static char *copy_setting(const char *text)
{
    return text ? string_copy(text) : NULL;
}

static char *copy_service_key(struct pusher *pusher)
{
    SCOPED_LOCK(&pusher->lock);
    return copy_setting(pusher->service_key);
}

static void add_window(void *context, const struct profile *window)
{
    struct pusher *pusher = context;
    if (!*pusher_report(pusher).server)
        return;
    struct upload_list uploads = {0};
    SCOPED_FREE char *service_key = copy_service_key(pusher);
    bool complete = pyroscope_encode(window, service_key, &uploads);
    SCOPED_LOCK(&pusher->lock);
    pusher->report.dropped += !complete;
    vector_for_each (upload, &uploads)
        enqueue(pusher, *upload);
    vector_deinit(&uploads);
    drop_excess(pusher);
    pthread_cond_broadcast(&pusher->changed);
}

/* Called with the lock held, which it lets go of meanwhile. */
static void send_batch(struct pusher *pusher, const struct upload *batch, struct http_exchange *exchanges,
                       size_t count)
{
    SCOPED_FREE char *tenant = pusher->tenant ? string_format("X-Scope-OrgID: %s", pusher->tenant) : NULL;
    const char *headers[] = {"Content-Type: application/octet-stream", "Expect:", tenant};
    char *urls[HTTP_MOST_EXCHANGES];
    for (size_t i = 0; i < count; i++) {
        urls[i] = pyroscope_url(pusher->ingest_url, pusher->labels, &batch[i]);
        exchanges[i].call =
            (struct http_call){.url = urls[i],
                               .body = batch[i].body,
                               .body_size = batch[i].size,
                               .headers = {.items = headers, .count = ARRAY_LENGTH(headers) - !tenant},
                               .timeout = SEND_TIMEOUT,
                               .max_reply = MAX_COMPLAINT,
                               .cancelled = &pusher->cancelled};
    }
    pthread_mutex_unlock(&pusher->lock);
    http_session_send(&pusher->session, exchanges, count);
    pthread_mutex_lock(&pusher->lock);
    for (size_t i = 0; i < count; i++)
        free(urls[i]);
}

/* Leaves the reason for any outcome but the first in @exchange's failure. */
static enum outcome judge(struct http_exchange *exchange)
{
    const struct http_reply *reply = &exchange->reply;
    if (exchange->failure)
        return UPLOAD_POSTPONED;
    if (reply->status / 100 == 2)
        return UPLOAD_ACCEPTED;
    exchange->failure = error_create("the server answered %d %.*s", reply->status,
                                     (int)strcspn(reply->body, "\r\n"), reply->body);
    if (pyroscope_refuses_for_good(reply))
        return UPLOAD_REFUSED;
    /* Any other answer is about the server or our settings, which may yet be mended. */
    return reply->status == 422 || reply->status == 429 ? UPLOAD_REBUFFED : UPLOAD_POSTPONED;
}

/* Returns false if @upload has to wait. */
static bool settle(struct pusher *pusher, struct upload upload, enum outcome outcome)
{
    pusher->report.sent += outcome == UPLOAD_ACCEPTED;
    pusher->report.failures += outcome != UPLOAD_ACCEPTED;
    pusher->report.dropped += outcome == UPLOAD_REFUSED;
    upload.rebuffs += outcome == UPLOAD_REBUFFED;
    if (outcome == UPLOAD_REBUFFED || outcome == UPLOAD_POSTPONED) {
        enqueue(pusher, upload);
        return false;
    }
    upload_deinit(&upload);
    return true;
}

/* A server that takes some services and refuses others must not fill the log. Lets go of the lock to write.
 */
static void log_change(struct pusher *pusher)
{
    struct pusher_report report = pusher->report;
    bool is_failing = *report.problem;
    if (is_failing == pusher->has_warned || (is_failing && clock_monotonic() < pusher->quiet_until))
        return;
    pusher->has_warned = is_failing;
    if (is_failing)
        pusher->quiet_until = clock_monotonic() + WARNING_INTERVAL;
    pthread_mutex_unlock(&pusher->lock);
    if (is_failing)
        log_warning(error_remedy(error_create("cannot push to %s: %s", report.server, report.problem),
                                 "Check --push and the server. History on this host is not affected."));
    else
        log_info("pushing to %s again", report.server);
    pthread_mutex_lock(&pusher->lock);
}

/* Hosts that lost their server together must not all come back together. */
static void back_off(struct pusher *pusher)
{
    int64_t doubled = pusher->backoff ? 2 * pusher->backoff : FIRST_BACKOFF, now = clock_monotonic();
    pusher->backoff = doubled < LONGEST_BACKOFF ? doubled : LONGEST_BACKOFF;
    pusher->retry_at = now + pusher->backoff - (int64_t)(hash_integer(now) % (uint64_t)(pusher->backoff / 2));
}

/* Called with the lock held, which it lets go of meanwhile. Returns false if an upload has to wait. */
static bool push_next(struct pusher *pusher)
{
    struct upload batch[HTTP_MOST_EXCHANGES];
    struct http_exchange exchanges[HTTP_MOST_EXCHANGES] = {0};
    size_t count = take_batch(pusher, batch);
    send_batch(pusher, batch, exchanges, count);
    struct pusher_report *report = &pusher->report;
    *report->problem = '\0';
    bool is_done = true;
    for (size_t i = 0; i < count; i++) {
        is_done &= settle(pusher, batch[i], judge(&exchanges[i]));
        if (exchanges[i].failure)
            snprintf(report->problem, sizeof(report->problem), "%s", exchanges[i].failure->message);
        error_destroy(exchanges[i].failure);
        http_reply_deinit(&exchanges[i].reply);
    }
    if (is_done)
        pusher->backoff = 0;
    else
        back_off(pusher);
    log_change(pusher);
    return is_done;
}

static void *push(void *context)
{
    struct pusher *pusher = context;
    thread_drop_priority();
    SCOPED_LOCK(&pusher->lock);
    for (bool done = false; !done && !pusher->cancelled;) {
        drop_excess(pusher);
        if (pusher->closing)
            done = !pusher->queue.count || !push_next(pusher);
        else if (!pusher->queue.count)
            pthread_cond_wait(&pusher->changed, &pusher->lock);
        else if (clock_monotonic() < pusher->retry_at)
            condition_wait_until(&pusher->changed, &pusher->lock, pusher->retry_at);
        else
            push_next(pusher);
    }
    pusher->finished = true;
    pthread_cond_broadcast(&pusher->changed);
    return NULL;
}

struct error *pusher_create(struct pusher **pusher)
{
    SCOPED_FREE struct pusher *created = memory_allocate(1, sizeof(*created));
    TRY(thread_start(&created->thread, "pusher", push, created));
    *pusher = TAKE(created);
    return NULL;
}

static void finish_queue(struct pusher *pusher)
{
    SCOPED_LOCK(&pusher->lock);
    pusher->closing = true;
    pthread_cond_broadcast(&pusher->changed);
    for (int64_t deadline = clock_monotonic() + FAREWELL_TIMEOUT; !pusher->finished && !pusher->cancelled;)
        pusher->cancelled = !condition_wait_until(&pusher->changed, &pusher->lock, deadline);
}

static void forget_settings(struct pusher *pusher)
{
    free(TAKE(pusher->ingest_url));
    free(TAKE(pusher->labels));
    free(TAKE(pusher->tenant));
    free(TAKE(pusher->service_key));
}

void pusher_destroy(struct pusher *pusher)
{
    if (!pusher)
        return;
    finish_queue(pusher);
    pthread_join(pusher->thread, NULL);
    vector_for_each (upload, &pusher->queue)
        upload_deinit(upload);
    vector_deinit(&pusher->queue);
    http_session_deinit(&pusher->session);
    forget_settings(pusher);
    free(pusher);
}

static void describe_server(const char *url, char *text, size_t size)
{
    const char *host = strstr(url, "://") + strlen("://"), *at_sign = strrchr(host, '@');
    snprintf(text, size, "%.*s%s", (int)(host - url), url, at_sign ? at_sign + 1 : host);
}

void pusher_configure(struct pusher *pusher, const struct settings *settings)
{
    struct utsname system = {0};
    uname(&system);
    SCOPED_LOCK(&pusher->lock);
    forget_settings(pusher);
    *pusher->report.server = *pusher->report.problem = '\0';
    pusher->backoff = pusher->retry_at = pusher->quiet_until = 0;
    pusher->has_warned = false;
    if (settings->push_url) {
        pusher->ingest_url = pyroscope_ingest_url(settings->push_url);
        pusher->labels = pyroscope_labels(system.nodename, &settings->labels);
        pusher->tenant = copy_setting(settings->push_tenant);
        pusher->service_key = copy_setting(settings->push_service);
        describe_server(settings->push_url, pusher->report.server, sizeof(pusher->report.server));
    }
    pthread_cond_broadcast(&pusher->changed);
}

struct window_observer pusher_observer(struct pusher *pusher)
{
    return (struct window_observer){add_window, pusher, HISTORY_CPU};
}

struct pusher_report pusher_report(struct pusher *pusher)
{
    SCOPED_LOCK(&pusher->lock);
    pusher->report.queued = pusher->queue.count;
    return pusher->report;
}
