/*
 * Takes the lines of its input, each NAME=VALUE, for the parameters of a URL, and asks each route that reads
 * history. This file stands in for the connection and for live history, so no socket is opened.
 */
#include "daemon/http/answers.h"
#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "tests/fuzz/support.h"

#define HISTORY_LENGTH (7200 * SECOND)

struct parameter {
    const char *name, *value;
};

struct MHD_Connection {
    VECTOR(struct parameter) parameters;
};

int MHD_get_connection_values(struct MHD_Connection *connection, enum MHD_ValueKind kind,
                              MHD_KeyValueIterator iterator, void *iterator_cls)
{
    vector_for_each (parameter, &connection->parameters)
        if (iterator(iterator_cls, kind, parameter->name, parameter->value) == MHD_NO)
            break;
    return (int)connection->parameters.count;
}

int MHD_get_connection_values_n(struct MHD_Connection *connection, enum MHD_ValueKind kind,
                                MHD_KeyValueIteratorN iterator, void *iterator_cls)
{
    vector_for_each (parameter, &connection->parameters)
        if (iterator(iterator_cls, kind, parameter->name, strlen(parameter->name), parameter->value,
                     parameter->value ? strlen(parameter->value) : 0) == MHD_NO)
            break;
    return (int)connection->parameters.count;
}

bool live_history_catch_up(const struct live_history *history, int64_t time, int64_t timeout)
{
    (void)history, (void)time, (void)timeout;
    return true;
}

struct error *live_history_survey(const struct live_history *history, struct history_survey *survey)
{
    (void)history;
    vector_push(&survey->covered, ((struct span){clock_realtime() - HISTORY_LENGTH, clock_realtime()}));
    return NULL;
}

struct error *live_history_survey_stream(const struct live_history *history, enum history_stream stream,
                                         struct history_survey *survey)
{
    (void)stream;
    return live_history_survey(history, survey);
}

/* Any range holds one window, of two stacks. */
struct error *live_history_read(const struct live_history *history, const struct smol_selection *selection,
                                struct profile *profile)
{
    (void)history;
    REQUIRE(selection->range.start < selection->range.end);
    profile_add_value_type(profile, "samples", "count");
    profile_add_value_type(profile, "cpu", "nanoseconds");
    profile_add_span(profile, selection->range);
    struct label comm = {profile_intern(profile, "comm"), profile_intern(profile, "nginx")};
    struct row row = {.labels = profile_add_labels(profile, &comm, 1), .time = selection->range.start};
    for (enum frame_kind kind = FRAME_USER; kind <= FRAME_KERNEL; kind++) {
        frame_id frame =
            profile_add_named_frame(profile, kind, kind == FRAME_USER ? "main" : "do_syscall_64");
        row.stack = stack_trie_push(&profile->stacks, row.stack, frame);
        profile_add_row(profile, row, (double[]){300, 3 * SECOND});
    }
    return NULL;
}

static void ask(struct error *(*route)(struct request *request), struct MHD_Connection *connection)
{
    struct live_history history = {.directory = "/dev/null"};
    struct request request = {.history = &history, .connection = connection, .ticket.working = true};
    sink_init_memory(&request.body);
    error_destroy(route(&request));
    sink_deinit(&request.body);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_set_time_zone();
    SCOPED_FREE char *text = memory_copy(bytes, size);
    struct MHD_Connection connection = {0};
    for (char *rest = text; rest;) {
        char *value = strsep(&rest, "\n"), *name = strsep(&value, "=");
        vector_push(&connection.parameters, ((struct parameter){name, value}));
    }
    ask(route_stored_profile, &connection);
    ask(route_timeline, &connection);
    ask(route_why, &connection);
    ask(route_incident, &connection);
    vector_deinit(&connection.parameters);
    return 0;
}
