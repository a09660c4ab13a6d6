/* How the daemon is doing: in full, as metrics, or in a word. */
#include "daemon/http/answers.h"
#include "daemon/http/status_formats.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"

static struct error *set_wants_text(void *field, const char *value)
{
    *(bool *)field = text_equals(value, "text");
    return *(bool *)field || text_equals(value, "json") ? NULL
                                                        : error_usage("'%s' is not text or json", value);
}

struct error *route_status(struct request *request)
{
    static const struct option_spec specs[] = {{"format", 0, "text|json", NULL, set_wants_text, 0}, {0}};
    bool wants_text = false;
    TRY(request_parse(request, (const struct option_group[]){{NULL, specs, &wants_text, false}, {0}}));
    /* Fresh to the second, but quick even when the writer is stuck, which is when it is needed most. */
    live_history_catch_up(request->history, clock_realtime() - SECOND, SECOND);
    SCOPED(status_deinit) struct status status;
    status_init(&status, request->status_source);
    request->content_type = wants_text ? PLAIN_TEXT_TYPE : "application/json";
    (wants_text ? status_write_text : status_write_json)(&status, &request->body);
    return NULL;
}

struct error *route_metrics(struct request *request)
{
    SCOPED(status_deinit) struct status status;
    status_init(&status, request->status_source);
    request->content_type = "text/plain; version=0.0.4; charset=utf-8";
    status_write_metrics(&status, &request->body);
    return NULL;
}

struct error *route_health(struct request *request)
{
    SCOPED(health_deinit) struct health health;
    health_init(&health, request->status_source->pipeline);
    enum stage stage = health_failing_stage(&health);
    if (stage < STAGES)
        return request_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                              error_prefix(TAKE(health.problems[stage]), "%s", stage_name(stage)));
    sink_string(&request->body, "ok\n");
    return NULL;
}
