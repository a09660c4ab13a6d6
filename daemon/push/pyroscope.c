#include "daemon/push/pyroscope.h"

#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/pprof/pprof.h"
#include "lib/profile/view_labels.h"

#define DEFAULT_SERVICE "smolder"
#define SERVICE_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-/"

/* Each set of labels is a series on the server, so pids, threads and CPUs stay at home. */
static char *series_keys[] = {"comm",    "unit",      "container", "pod",           "context",
                              "softirq", "namespace", "pod_name",  "container_name"};

enum {
    KEYS_WITHOUT_SERVICES = 6,
};

struct encoder {
    const struct profile *profile;
    struct upload_list *uploads;
    const char *service;
    VECTOR(size_t) rows; /* Those of the service. */
    int64_t parts;
    bool complete;
};

void upload_deinit(struct upload *upload)
{
    free(upload->service);
    free(upload->body);
}

struct error *pyroscope_check_service_key(const char *key)
{
    SCOPED(sink_deinit) struct sink keys;
    sink_init_memory(&keys);
    for (size_t i = 0; i < ARRAY_LENGTH(series_keys); i++) {
        if (text_equals(key, series_keys[i]) || text_equals(key, "auto"))
            return NULL;
        sink_printf(&keys, ", %s", series_keys[i]);
    }
    return error_remedy(error_usage("'%s' is not a label that is pushed", key), "Choose one of: auto%.*s.",
                        (int)keys.length, keys.bytes);
}

struct error *pyroscope_check_labels(const struct string_list *labels, const char *service_key)
{
    vector_for_each (label, labels) {
        SCOPED_FREE char *key = memory_copy(*label, strcspn(*label, "="));
        bool is_taken = text_equals(key, "service_name");
        for (size_t i = 0; i < ARRAY_LENGTH(series_keys); i++)
            is_taken |= text_equals(key, series_keys[i]);
        if (service_key && is_taken)
            return error_remedy(
                error_usage("the label '%s' would replace the %s that push-service sends", *label, key),
                "Give that label another key, or leave push-service out.");
    }
    return NULL;
}

/* Each login, terminal and systemd-run gets a unit under a new name. */
static bool is_transient(const char *unit)
{
    return text_ends_with(unit, ".scope") || text_starts_with(unit, "run-");
}

static void choose_service(const struct profile *profile, labels_id labels, char *name, size_t size)
{
    const char *container = profile_label_text(profile, labels, "container_name");
    const char *unit = profile_label_text(profile, labels, "unit");
    const char *comm = profile_label_text(profile, labels, "comm");
    if (*container)
        snprintf(name, size, "%s", container);
    else if (*unit && !is_transient(unit))
        snprintf(name, size, "%s", unit);
    else /* The kernel's threads, such as kworker/3:1, would be hundreds of services. */
        snprintf(name, size, "%.*s", (int)strcspn(comm, "/"), comm);
}

/* Returns the service of a row with @labels, as an id in @services. */
static string_id add_service(struct string_table *services, const struct profile *profile, labels_id labels,
                             const char *key)
{
    char name[PYROSCOPE_MAX_SERVICE + 1] = "";
    if (key && text_equals(key, "auto"))
        choose_service(profile, labels, name, sizeof(name));
    else if (key)
        snprintf(name, sizeof(name), "%s", profile_label_text(profile, labels, key));
    for (char *at = name; *(at += strspn(at, SERVICE_LETTERS));)
        *at = '_';
    const char *service = *name ? name : DEFAULT_SERVICE;
    return string_table_intern(services, service, strlen(service));
}

static void copy_rows(struct profile *to, const struct profile *from, const size_t *rows, size_t count)
{
    profile_merge_header(to, from);
    SCOPED(profile_copier_deinit) struct profile_copier copier;
    profile_copier_init(&copier, to, from);
    for (const size_t *i = rows; i < rows + count; i++) {
        struct row row = {.stack = profile_copy_stack(&copier, from->rows.items[*i].stack),
                          .labels = profile_copy_labels(&copier, from->rows.items[*i].labels)};
        profile_add_row(to, row, profile_row_values(from, *i));
    }
}

static bool encode_part(struct encoder *encoder, size_t first, size_t count)
{
    SCOPED(profile_deinit) struct profile part;
    profile_init(&part);
    copy_rows(&part, encoder->profile, encoder->rows.items + first, count);
    /* Two profiles of one series with one time would be taken for copies of each other. */
    part.spans.items[0].start += encoder->parts * MILLISECOND;
    SCOPED(sink_deinit) struct sink message;
    sink_init_memory(&message);
    pprof_encode(&part, &message);
    if (message.length > PYROSCOPE_MAX_BYTES)
        return false;

    struct sink body;
    sink_init_memory(&body);
    pprof_compress(message.bytes, message.length, &body);
    struct upload upload = {.span = profile_extent(&part),
                            .frequency = atoll(profile_attribute(&part, ATTRIBUTE_FREQUENCY)),
                            .service = string_copy(encoder->service),
                            .size = body.length};
    upload.body = memory_resize(sink_take(&body, NULL), upload.size, 1);
    vector_push(encoder->uploads, upload);
    encoder->parts++;
    return true;
}

static void encode_rows(struct encoder *encoder, size_t first, size_t count)
{
    if (!count || (count <= PYROSCOPE_MAX_SAMPLES && encode_part(encoder, first, count)))
        return;
    if (count == 1) {
        encoder->complete = false;
        return;
    }
    encode_rows(encoder, first, count / 2);
    encode_rows(encoder, first + count / 2, count - count / 2);
}

static bool encode_services(const struct profile *series, const char *key, struct upload_list *uploads)
{
    SCOPED(string_table_deinit) struct string_table services;
    string_table_init(&services);
    SCOPED_VECTOR(string_id) service_of = {0};
    for (labels_id labels = 0; labels < series->label_sets.entries.count; labels++)
        vector_push(&service_of, add_service(&services, series, labels, key));

    struct encoder encoder = {.profile = series, .uploads = uploads, .complete = true};
    for (string_id service = 1; service < services.entries.count; service++) {
        encoder.service = services.entries.items[service].text;
        encoder.rows.count = 0;
        encoder.parts = 0;
        for (size_t i = 0; i < series->rows.count; i++)
            if (service_of.items[series->rows.items[i].labels] == service)
                vector_push(&encoder.rows, i);
        encode_rows(&encoder, 0, encoder.rows.count);
    }
    vector_deinit(&encoder.rows);
    return encoder.complete;
}

bool pyroscope_encode(const struct profile *window, const char *service_key, struct upload_list *uploads)
{
    SCOPED(view_result_deinit) struct view_result busy = {0};
    error_destroy(view_filter(&(struct view){0}, window, &busy));
    struct view kept = {.roots = {.items = series_keys,
                                  .count = service_key ? ARRAY_LENGTH(series_keys) : KEYS_WITHOUT_SERVICES},
                        .roots_given = true};
    SCOPED(profile_deinit) struct profile series;
    profile_init(&series);
    view_copy_profile(&kept, &series, &busy.profile);
    return encode_services(&series, service_key, uploads);
}

char *pyroscope_ingest_url(const char *server)
{
    SCOPED_FREE char *root = string_copy(server);
    for (size_t length = strlen(root); root[length - 1] == '/';)
        root[--length] = '\0';
    const char *path = strchr(strstr(root, "://") + strlen("://"), '/');
    return string_format("%s%s", root, path && text_ends_with(path, "/ingest") ? "" : "/ingest");
}

char *pyroscope_labels(const char *host, const struct string_list *labels)
{
    SCOPED_FREE char *safe_host = text_printable(host, strlen(host));
    for (char *at = safe_host; (at = strpbrk(at, "{},="));)
        *at = '_';
    struct sink name;
    sink_init_memory(&name);
    bool has_host = false;
    vector_for_each (label, labels) {
        sink_printf(&name, "%s%s", name.length ? "," : "", *label);
        has_host |= text_starts_with(*label, "host=");
    }
    if (!has_host)
        sink_printf(&name, "%shost=%s", name.length ? "," : "", *safe_host ? safe_host : "unknown");
    return sink_take(&name, NULL);
}

char *pyroscope_url(const char *ingest_url, const char *labels, const struct upload *upload)
{
    SCOPED_FREE char *name = string_format("%s{%s}", upload->service, labels);
    struct sink url;
    sink_init_memory(&url);
    sink_printf(&url, "%s?name=", ingest_url);
    http_write_escaped(&url, name);
    sink_printf(&url, "&from=%" PRId64 "&until=%" PRId64 "&format=pprof&sampleRate=%" PRId64,
                upload->span.start / SECOND, (upload->span.end + SECOND - 1) / SECOND, upload->frequency);
    return sink_take(&url, NULL);
}

/*
 * 422 stands for a bad profile, a failing back end and, before v2.2, the rate limit. Only the message tells
 * which. At the limit on series, those that the server already knew may have been kept.
 */
bool pyroscope_refuses_for_good(const struct http_reply *reply)
{
    static const char *const verdicts[] = {"invalid_argument", "parsing IngestInput", "series limit"};
    for (size_t i = 0; i < ARRAY_LENGTH(verdicts); i++)
        if (strstr(reply->body, verdicts[i]))
            return true;
    return reply->status == 400 || reply->status == 413;
}
