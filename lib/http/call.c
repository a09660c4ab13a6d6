#include "lib/http/call.h"

#define CURL_DISABLE_TYPECHECK
#include <ctype.h>
#include <curl/curl.h>
#include <dlfcn.h>
#include <errno.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"

struct library {
    typeof(curl_global_init) *set_up;
    typeof(curl_easy_init) *create;
    typeof(curl_easy_setopt) *set;
    typeof(curl_easy_getinfo) *get;
    typeof(curl_easy_strerror) *describe;
    typeof(curl_easy_cleanup) *destroy;
    typeof(curl_slist_append) *append;
    typeof(curl_slist_free_all) *free_list;
    typeof(curl_multi_init) *create_group;
    typeof(curl_multi_setopt) *set_group;
    typeof(curl_multi_add_handle) *add;
    typeof(curl_multi_perform) *advance;
    typeof(curl_multi_poll) *wait;
    typeof(curl_multi_info_read) *next_result;
    typeof(curl_multi_remove_handle) *remove;
    typeof(curl_multi_cleanup) *destroy_group;
};

struct transfer {
    const struct http_call *call;
    CURL *handle;
    struct curl_slist *headers;
    CURLcode result;
    struct sink body;
    char failure[CURL_ERROR_SIZE];
};

/* It stays loaded: its TLS library cannot be unloaded safely. */
static bool load(struct library *curl)
{
    void *handle = dlopen("libcurl.so.4", RTLD_LAZY | RTLD_LOCAL);
    if (!handle)
        handle = dlopen("libcurl-gnutls.so.4", RTLD_LAZY | RTLD_LOCAL);
    return handle && (curl->set_up = dlsym(handle, "curl_global_init")) &&
           (curl->create = dlsym(handle, "curl_easy_init")) &&
           (curl->set = dlsym(handle, "curl_easy_setopt")) &&
           (curl->get = dlsym(handle, "curl_easy_getinfo")) &&
           (curl->describe = dlsym(handle, "curl_easy_strerror")) &&
           (curl->destroy = dlsym(handle, "curl_easy_cleanup")) &&
           (curl->append = dlsym(handle, "curl_slist_append")) &&
           (curl->free_list = dlsym(handle, "curl_slist_free_all")) &&
           (curl->create_group = dlsym(handle, "curl_multi_init")) &&
           (curl->set_group = dlsym(handle, "curl_multi_setopt")) &&
           (curl->add = dlsym(handle, "curl_multi_add_handle")) &&
           (curl->advance = dlsym(handle, "curl_multi_perform")) &&
           (curl->wait = dlsym(handle, "curl_multi_poll")) &&
           (curl->next_result = dlsym(handle, "curl_multi_info_read")) &&
           (curl->remove = dlsym(handle, "curl_multi_remove_handle")) &&
           (curl->destroy_group = dlsym(handle, "curl_multi_cleanup"));
}

static size_t receive(const char *bytes, size_t one, size_t size, void *context)
{
    struct transfer *transfer = context;
    size_t room = transfer->call->max_reply ? transfer->call->max_reply - transfer->body.length : size;
    sink_write(&transfer->body, bytes, size < room ? size : room);
    return one * size;
}

static int is_cancelled(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t to_send,
                        curl_off_t sent)
{
    (void)to_receive, (void)received, (void)to_send, (void)sent;
    const struct transfer *transfer = context;
    return transfer->call->cancelled && *transfer->call->cancelled;
}

static void configure(const struct library *curl, struct transfer *transfer)
{
    const struct http_call *call = transfer->call;
    CURL *handle = transfer->handle;
    vector_for_each (header, &call->headers)
        transfer->headers = curl->append(transfer->headers, *header);
    curl->set(handle, CURLOPT_HTTPHEADER, transfer->headers);
    curl->set(handle, CURLOPT_URL, call->url);
    curl->set(handle, CURLOPT_USERAGENT, "smolder/" SMOLDER_VERSION);
    curl->set(handle, CURLOPT_NOSIGNAL, 1L);
    curl->set(handle, CURLOPT_PIPEWAIT, 1L); /* Under HTTP/2, one connection serves all. */
    curl->set(handle, CURLOPT_TIMEOUT_MS, (long)(call->timeout / MILLISECOND));
    curl->set(handle, CURLOPT_ERRORBUFFER, transfer->failure);
    curl->set(handle, CURLOPT_WRITEFUNCTION, receive);
    curl->set(handle, CURLOPT_WRITEDATA, transfer);
    curl->set(handle, CURLOPT_XFERINFOFUNCTION, is_cancelled);
    curl->set(handle, CURLOPT_XFERINFODATA, transfer);
    curl->set(handle, CURLOPT_NOPROGRESS, 0L);
    if (call->socket_path) {
        curl->set(handle, CURLOPT_UNIX_SOCKET_PATH, call->socket_path);
        curl->set(handle, CURLOPT_PROXY, "");
    }
    if (call->body) {
        curl->set(handle, CURLOPT_POSTFIELDS, call->body);
        curl->set(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->body_size);
    }
}

static void start(const struct library *curl, CURLM *group, const struct http_call *call,
                  struct transfer *transfer)
{
    *transfer = (struct transfer){.call = call, .handle = curl->create(), .result = CURLE_FAILED_INIT};
    sink_init_memory(&transfer->body);
    configure(curl, transfer);
    curl->add(group, transfer->handle);
}

static void perform(const struct library *curl, CURLM *group, struct transfer *transfers, size_t count)
{
    int left;
    while (curl->advance(group, &left) == CURLM_OK && left)
        if (curl->wait(group, NULL, 0, SECOND / MILLISECOND, NULL) != CURLM_OK)
            break;
    for (const CURLMsg *message; (message = curl->next_result(group, &left));)
        for (size_t i = 0; i < count; i++)
            if (transfers[i].handle == message->easy_handle)
                transfers[i].result = message->data.result;
}

static struct error *finish(const struct library *curl, CURLM *group, struct transfer *transfer,
                            struct http_reply *reply)
{
    long status = 0, code = 0;
    curl->get(transfer->handle, CURLINFO_RESPONSE_CODE, &status);
    curl->get(transfer->handle, CURLINFO_OS_ERRNO, &code);
    curl->remove(group, transfer->handle);
    curl->destroy(transfer->handle);
    curl->free_list(transfer->headers);
    if (transfer->result != CURLE_OK) {
        sink_deinit(&transfer->body);
        struct error *error =
            error_create("%s", *transfer->failure ? transfer->failure : curl->describe(transfer->result));
        error->code = transfer->result == CURLE_OPERATION_TIMEDOUT ? ETIMEDOUT : (int)code;
        return error;
    }
    reply->status = (int)status;
    reply->body = sink_take(&transfer->body, &reply->size);
    return NULL;
}

static bool open_session(struct library *curl, struct http_session *session)
{
    if (!load(curl))
        return false;
    if (!session->handle && curl->set_up(CURL_GLOBAL_DEFAULT) == CURLE_OK) {
        session->handle = curl->create_group();
        curl->set_group(session->handle, CURLMOPT_MAXCONNECTS, (long)HTTP_MOST_EXCHANGES);
    }
    return session->handle;
}

void http_session_send(struct http_session *session, struct http_exchange *exchanges, size_t count)
{
    struct library curl;
    if (!open_session(&curl, session)) {
        for (size_t i = 0; i < count; i++)
            exchanges[i].failure = error_remedy(error_create("cannot load libcurl 7.66 or later"),
                                                "Install it: sudo apt install libcurl4");
        return;
    }
    SCOPED_FREE struct transfer *transfers = memory_allocate(count, sizeof(*transfers));
    for (size_t i = 0; i < count; i++)
        start(&curl, session->handle, &exchanges[i].call, &transfers[i]);
    perform(&curl, session->handle, transfers, count);
    for (size_t i = 0; i < count; i++)
        exchanges[i].failure = finish(&curl, session->handle, &transfers[i], &exchanges[i].reply);
}

struct error *http_call_send(const struct http_call *call, struct http_reply *reply)
{
    SCOPED(http_session_deinit) struct http_session session = {0};
    struct http_exchange exchange = {.call = *call};
    http_session_send(&session, &exchange, 1);
    *reply = exchange.reply;
    return exchange.failure;
}

void http_reply_deinit(struct http_reply *reply)
{
    free(TAKE(reply->body));
}

void http_session_deinit(struct http_session *session)
{
    struct library curl;
    if (session->handle && load(&curl))
        curl.destroy_group(TAKE(session->handle));
}

void http_write_escaped(struct sink *sink, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if ((*at < 0x80 && isalnum(*at)) || strchr("-._~", *at))
            sink_byte(sink, (char)*at);
        else
            sink_printf(sink, "%%%02X", *at);
}
