#include "daemon/http/request.h"

#include <errno.h>
#include <poll.h>

#include "daemon/threads.h"
#include "lib/base/units.h"

#define LONGEST_WAIT_FOR_TURN (20 * SECOND)
#define LONGEST_WAIT_FOR_PRESENT (10 * SECOND)

struct parser {
    const struct option_group *groups;
    struct error *error;
};

static enum MHD_Result set_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                     size_t name_size, const char *value, size_t value_size)
{
    struct parser *parser = context;
    (void)kind;
    if (strlen(name) != name_size || (value && strlen(value) != value_size))
        parser->error = error_usage("a parameter holds a NUL");
    else if (*name)
        parser->error = options_set(parser->groups, name, value);
    return parser->error ? MHD_NO : MHD_YES;
}

struct error *request_parse(struct request *request, const struct option_group *groups)
{
    struct parser parser = {groups, NULL};
    MHD_get_connection_values_n(request->connection, MHD_GET_ARGUMENT_KIND, set_parameter, &parser);
    return parser.error;
}

struct error *request_refuse(struct request *request, unsigned status, struct error *error)
{
    request->status = status;
    return error;
}

struct error *request_begin_work(struct request *request)
{
    if (request->ticket.working ||
        admission_begin_work(request->admission, &request->ticket, clock_monotonic() + LONGEST_WAIT_FOR_TURN))
        return NULL;
    return request_refuse(
        request, MHD_HTTP_SERVICE_UNAVAILABLE,
        error_remedy(error_create("smolderd is busy with other queries"), "Try again soon."));
}

struct error *request_sleep(struct request *request, int64_t deadline)
{
    struct pollfd waits[] = {{request->stop_fd, POLLIN, 0}, {request->client_fd, POLLRDHUP, 0}};
    do {
        struct timespec timeout = timespec_of(deadline - clock_monotonic());
        if (ppoll(waits, ARRAY_LENGTH(waits), &timeout, NULL) > 0)
            return request_refuse(
                request, MHD_HTTP_SERVICE_UNAVAILABLE,
                error_create(waits[0].revents ? "smolderd is stopping" : "the client hung up"));
    } while (clock_monotonic() < deadline);
    return NULL;
}

struct error *request_read_history(struct request *request, struct smol_selection selection,
                                   struct profile *profile)
{
    bool caught_up = live_history_catch_up(request->history, selection.range.end, LONGEST_WAIT_FOR_PRESENT);
    TRY(request_begin_work(request));
    selection.memory_limit = MAX_QUERY_BYTES;
    struct error *error = live_history_read(request->history, &selection, profile);
    if (!error && !caught_up && !profile->spans.count)
        return request_refuse(
            request, MHD_HTTP_SERVICE_UNAVAILABLE,
            error_remedy(error_create("smolderd is still naming the latest samples"),
                         "Try again soon. A large debug file or a slow disk can delay it."));
    if (!error || error->code != ENOMEM)
        return error;
    error_destroy(error);
    error = error_create("that range needs more than the %s that one query may use",
                         format_size(MAX_QUERY_BYTES).text);
    return request_refuse(request, MHD_HTTP_CONTENT_TOO_LARGE,
                          error_remedy(error, "Ask for less, or read the files: smolder query --state-dir %s",
                                       request->history->directory));
}
