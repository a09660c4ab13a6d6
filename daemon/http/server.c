#include "daemon/http/server.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <strings.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "daemon/http/listener.h"
#include "daemon/http/places.h"
#include "daemon/http/routes.h"
#include "daemon/threads.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

enum {
    MAX_CONNECTIONS = MAX_PLACES + 32, /* Those that lost their place take a moment to end. */
    MAX_REQUEST_BYTES = 32 << 10,
    IDLE_SECONDS = 20,
};

struct endpoint {
    struct server *server;
    int fd; /* Or -1. */
    struct MHD_Daemon *daemon;
    struct places places; /* For each socket, so that a flood on TCP cannot lock local users out. */
    bool is_tcp, is_loopback;
};

struct server {
    const struct live_history *history;
    const struct status_source *status;
    char *socket_path, *tcp_address;
    struct endpoint local, tcp;
    struct admission admission;
    int stop_fd;
    pthread_mutex_t token_lock;
    char *token;
};

static const char *header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

/* Its time depends only on the length of @guess. */
static bool matches_secret(const char *guess, const char *secret)
{
    size_t guess_length = strlen(guess), secret_length = strlen(secret);
    volatile size_t difference = guess_length ^ secret_length;
    for (size_t i = 0; i < guess_length; i++)
        difference |= (unsigned char)(guess[i] ^ secret[i % secret_length]);
    return !difference;
}

static bool has_token(struct server *server, const struct request *request)
{
    static const char scheme[] = "Bearer ";
    const char *given = header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    SCOPED_LOCK(&server->token_lock);
    return !server->token || (given && strncasecmp(given, scheme, strlen(scheme)) == 0 &&
                              matches_secret(given + strlen(scheme), server->token));
}

static struct error *check_access(const struct endpoint *endpoint, struct request *request, const char *path)
{
    const char *host = header(request, MHD_HTTP_HEADER_HOST);
    if (endpoint->is_loopback && !(host && host_is_loopback(host)))
        return request_refuse(request, MHD_HTTP_FORBIDDEN,
                              error_remedy(error_create("the Host header does not name this machine"),
                                           "Use localhost, 127.0.0.1 or [::1] in the URL."));
    if (endpoint->is_tcp && !text_equals(path, PAGE_PATH) && !has_token(endpoint->server, request))
        return request_refuse(
            request, MHD_HTTP_UNAUTHORIZED,
            error_remedy(error_create("the bearer token is missing or wrong"),
                         "Send the content of --token-file as: Authorization: Bearer TOKEN"));
    return NULL;
}

static struct error *check_method(struct request *request, const char *method)
{
    const char *length = header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    if (!text_equals(method, MHD_HTTP_METHOD_GET) && !text_equals(method, MHD_HTTP_METHOD_HEAD))
        return request_refuse(request, MHD_HTTP_METHOD_NOT_ALLOWED, error_create("only GET is served"));
    if ((length && !text_equals(length, "0")) || header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING))
        return request_refuse(request, MHD_HTTP_CONTENT_TOO_LARGE,
                              error_create("a request may have no body"));
    return NULL;
}

static struct error *find_route(struct request *request, const char *path, const struct route **route)
{
    SCOPED(sink_deinit) struct sink known;
    sink_init_memory(&known);
    for (*route = routes; (*route)->path; (*route)++) {
        if (text_equals((*route)->path, path))
            return NULL;
        sink_printf(&known, " %s", (*route)->path);
    }
    return request_refuse(request, MHD_HTTP_NOT_FOUND,
                          error_remedy(error_create("there is no such route"), "smolderd serves:%.*s",
                                       (int)known.length, known.bytes));
}

/* A file in memory that cannot grow bounds any answer, and returns every page once it has been sent. */
static struct error *open_body_file(struct request *request)
{
    SCOPED_FD int fd = memfd_create("answer", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return error_from_errno(errno, "cannot hold the answer");
    /* If this fails, a limit on file sizes is the lower bound. */
    if (ftruncate(fd, MAX_BODY_BYTES) == 0)
        fcntl(fd, F_ADD_SEALS, F_SEAL_GROW);
    sink_init_fd(&request->body, take_fd(&fd));
    return NULL;
}

static struct error *answer_costly(struct request *request, const struct route *route)
{
    if (!admission_enter(request->admission, &request->ticket))
        return request_refuse(
            request, MHD_HTTP_SERVICE_UNAVAILABLE,
            error_remedy(error_create("%d profile requests are open already", MAX_COSTLY_REQUESTS),
                         "Try again soon."));
    TRY(open_body_file(request));
    struct error *error = route->answer(request);
    if (!error)
        error = sink_flush(&request->body, "the answer");
    if (request->body.failure == EPERM) {
        error_destroy(error);
        error = error_remedy(error_create("the answer is larger than %s", format_size(MAX_BODY_BYTES).text),
                             "Ask for a shorter range, fewer labels, or the format smol.");
        request->status = MHD_HTTP_CONTENT_TOO_LARGE;
    }
    admission_end_work(request->admission, &request->ticket,
                       error ? 0 : (size_t)lseek(request->body.fd, 0, SEEK_CUR));
    malloc_trim(0);
    return error;
}

static void discard_body(struct request *request)
{
    scope_close(&request->body.fd);
    sink_deinit(&request->body);
}

static void describe_error(struct request *request, struct error *error)
{
    discard_body(request);
    sink_printable(&request->body, error->message);
    sink_printf(&request->body, "\n%s%s", error->remedy ? error->remedy : "", error->remedy ? "\n" : "");
    request->content_type = NULL;
    if (!request->status)
        request->status = error->usage ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_INTERNAL_SERVER_ERROR;
    error_destroy(error);
}

static void add_headers(const struct request *request, struct MHD_Response *response)
{
    unsigned status = request->status;
    const char *const headers[][2] = {
        {MHD_HTTP_HEADER_CONTENT_TYPE, request->content_type ? request->content_type : PLAIN_TEXT_TYPE},
        {MHD_HTTP_HEADER_CACHE_CONTROL, "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"Content-Security-Policy", *request->security_policy ? request->security_policy : NULL},
        /* Without it, go tool pprof does not show the text of an error. */
        {"X-Go-Pprof", status >= MHD_HTTP_BAD_REQUEST ? "1" : NULL},
        {MHD_HTTP_HEADER_WWW_AUTHENTICATE, status == MHD_HTTP_UNAUTHORIZED ? "Bearer" : NULL},
        {MHD_HTTP_HEADER_ALLOW, status == MHD_HTTP_METHOD_NOT_ALLOWED ? "GET, HEAD" : NULL},
        {MHD_HTTP_HEADER_RETRY_AFTER, status == MHD_HTTP_SERVICE_UNAVAILABLE ? "5" : NULL},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(headers); i++)
        if (headers[i][1])
            MHD_add_response_header(response, headers[i][0], headers[i][1]);
}

static enum MHD_Result respond(struct request *request, struct error *error)
{
    if (error)
        describe_error(request, error);
    struct sink *body = &request->body;
    struct MHD_Response *response =
        body->fd >= 0 ? MHD_create_response_from_fd64(request->ticket.unsent_bytes, body->fd)
                      : MHD_create_response_from_buffer(body->length, body->bytes, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    sink_deinit(body);
    add_headers(request, response);
    enum MHD_Result result =
        MHD_queue_response(request->connection, request->status ? request->status : MHD_HTTP_OK, response);
    MHD_destroy_response(response);
    return result;
}

static struct error *screen(const struct endpoint *endpoint, struct request *request, const char *method,
                            const char *path)
{
    TRY(check_access(endpoint, request, path));
    return check_method(request, method);
}

static struct error *answer(struct request *request, const char *path)
{
    const struct route *route;
    TRY(find_route(request, path, &route));
    return route->costly ? answer_costly(request, route) : route->answer(request);
}

static int socket_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static enum MHD_Result serve(struct endpoint *endpoint, struct request *request, const char *path)
{
    places_begin_work(&endpoint->places, request->client_fd);
    struct error *error = answer(request, path);
    places_begin_answer(&endpoint->places, request->client_fd, request->ticket.unsent_bytes);
    return respond(request, error);
}

/* Called once with the headers, when an answer also ends the connection, and again after the body. */
static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **state)
{
    struct endpoint *endpoint = context;
    struct server *server = endpoint->server;
    (void)version, (void)upload, (void)upload_size;
    if (*state)
        return serve(endpoint, *state, path);
    struct request *request = *state = memory_allocate(1, sizeof(*request));
    *request = (struct request){.history = server->history,
                                .status_source = server->status,
                                .connection = connection,
                                .client_fd = socket_of(connection),
                                .admission = &server->admission,
                                .stop_fd = server->stop_fd};
    sink_init_memory(&request->body);
    struct error *refusal = screen(endpoint, request, method, path);
    return refusal ? respond(request, refusal) : MHD_YES;
}

static void finish(void *context, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode reason)
{
    struct endpoint *endpoint = context;
    (void)connection, (void)reason;
    struct request *request = TAKE(*state);
    if (!request)
        return;
    places_await_request(&endpoint->places, request->client_fd);
    admission_leave(request->admission, &request->ticket);
    discard_body(request);
    free(request);
}

/* Runs on the thread that accepts, before it starts a connection's thread and before it closes the socket. */
static void track(void *context, struct MHD_Connection *connection, void **state,
                  enum MHD_ConnectionNotificationCode event)
{
    struct endpoint *endpoint = context;
    (void)state;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        thread_drop_priority();
        places_enter(&endpoint->places, socket_of(connection));
    } else {
        places_leave(&endpoint->places, socket_of(connection));
    }
}

static struct error *bind_sockets(struct server *server, const struct settings *settings)
{
    if (server->stop_fd < 0)
        return error_from_errno(errno, "cannot start the server");
    TRY(listen_on_unix(settings->socket_path, &server->local.fd));
    if (!settings->listen)
        return NULL;
    struct tcp_address address;
    TRY(tcp_address_parse(settings->listen, &address));
    TRY(listen_on_tcp(&address, &server->tcp.fd));
    server->tcp.is_loopback = tcp_address_is_loopback(&address);
    server->tcp_address = listener_describe(server->tcp.fd);
    return NULL;
}

struct error *server_create(const struct settings *settings, const struct live_history *history,
                            const struct status_source *status, struct server **server)
{
    struct server *created = memory_allocate(1, sizeof(*created));
    *created = (struct server){.history = history,
                               .status = status,
                               .socket_path = string_copy(settings->socket_path),
                               .local = {.server = created, .fd = -1},
                               .tcp = {.server = created, .fd = -1, .is_tcp = true},
                               .stop_fd = eventfd(0, EFD_CLOEXEC)};
    struct error *error = bind_sockets(created, settings);
    if (error)
        server_destroy(created);
    else
        *server = created;
    return error;
}

static struct error *start_endpoint(struct endpoint *endpoint)
{
    if (endpoint->fd < 0)
        return NULL;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, endpoint->fd, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_REQUEST_BYTES, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, NULL},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)finish, endpoint},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)track, endpoint},
        {MHD_OPTION_END, 0, NULL},
    };
    endpoint->daemon =
        MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL,
                         NULL, handle, endpoint, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    return endpoint->daemon ? NULL : error_from_errno(errno, "cannot start the server");
}

struct error *server_start(struct server *server)
{
    TRY(start_endpoint(&server->local));
    return start_endpoint(&server->tcp);
}

const char *server_tcp_address(const struct server *server)
{
    return server->tcp_address;
}

static void stop_endpoint(struct endpoint *endpoint)
{
    if (endpoint->daemon)
        MHD_stop_daemon(endpoint->daemon);
    else
        scope_close(&endpoint->fd);
}

void server_destroy(struct server *server)
{
    if (!server)
        return;
    if (server->local.fd >= 0)
        unlink(server->socket_path);
    eventfd_write(server->stop_fd, 1);
    admission_close(&server->admission);
    stop_endpoint(&server->local);
    stop_endpoint(&server->tcp);
    scope_close(&server->stop_fd);
    free(server->socket_path);
    free(server->tcp_address);
    free(server->token);
    free(server);
}

void server_end_slow_clients(struct server *server)
{
    places_expire(&server->local.places);
    places_expire(&server->tcp.places);
}

void server_set_token(struct server *server, const char *token)
{
    SCOPED_LOCK(&server->token_lock);
    free(server->token);
    server->token = token ? string_copy(token) : NULL;
}
