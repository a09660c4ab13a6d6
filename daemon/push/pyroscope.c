#include "daemon/push/pyroscope.h"

#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/http/call.h"
#include "lib/pprof/pprof.h"
#include "lib/profile/merge.h"
#include "lib/profile/view.h"

/* Each set of labels is a series on the server, so pids, threads and CPUs stay at home. */
static const char *const series_keys[] = {"comm", "unit", "container", "pod", "context", "softirq"};

struct encoder {
    const struct profile *profile;
    struct upload_list *uploads;
    int64_t parts;
    bool complete;
};

static labels_id copy_series_labels(struct profile_copier *copier, labels_id labels)
{
    struct label kept[ARRAY_LENGTH(series_keys)];
    for (size_t i = 0; i < ARRAY_LENGTH(series_keys); i++) {
        string_id key = string_table_find(&copier->from->strings, series_keys[i]);
        kept[i] = (struct label){profile_intern(copier->to, series_keys[i]),
                                 profile_copy_string(copier, profile_label_value(copier->from, labels, key))};
    }
    return profile_add_labels(copier->to, kept, ARRAY_LENGTH(kept));
}

static void copy_rows(struct profile *to, const struct profile *from, size_t first, size_t count)
{
    profile_merge_header(to, from);
    SCOPED(profile_copier_deinit) struct profile_copier copier;
    profile_copier_init(&copier, to, from);
    for (size_t i = first; i < first + count; i++) {
        struct row row = {.stack = profile_copy_stack(&copier, from->rows.items[i].stack),
                          .labels = copy_series_labels(&copier, from->rows.items[i].labels)};
        profile_add_row(to, row, profile_row_values(from, i));
    }
}

static bool encode_part(struct encoder *encoder, size_t first, size_t count)
{
    SCOPED(profile_deinit) struct profile part;
    profile_init(&part);
    copy_rows(&part, encoder->profile, first, count);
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

bool pyroscope_encode(const struct profile *window, struct upload_list *uploads)
{
    SCOPED(view_result_deinit) struct view_result busy = {0};
    error_destroy(view_filter(&(struct view){0}, window, &busy));
    SCOPED(profile_deinit) struct profile series;
    profile_init(&series);
    copy_rows(&series, &busy.profile, 0, busy.profile.rows.count);
    struct encoder encoder = {.profile = &series, .uploads = uploads, .complete = true};
    encode_rows(&encoder, 0, series.rows.count);
    return encoder.complete;
}

char *pyroscope_base_url(const char *server, const char *host, const struct string_list *labels)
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
    SCOPED_FREE char *pairs = sink_take(&name, NULL);

    SCOPED_FREE char *root = string_copy(server);
    for (size_t length = strlen(root); root[length - 1] == '/';)
        root[--length] = '\0';
    const char *path = strchr(strstr(root, "://") + strlen("://"), '/');
    struct sink url;
    sink_init_memory(&url);
    sink_printf(&url, "%s%s?name=smolder%%7B", root,
                path && text_ends_with(path, "/ingest") ? "" : "/ingest");
    http_write_escaped(&url, pairs);
    sink_string(&url, "%7D");
    return sink_take(&url, NULL);
}

char *pyroscope_url(const char *base_url, const struct upload *upload)
{
    return string_format("%s&from=%" PRId64 "&until=%" PRId64 "&format=pprof&sampleRate=%" PRId64, base_url,
                         upload->span.start / SECOND, (upload->span.end + SECOND - 1) / SECOND,
                         upload->frequency);
}
