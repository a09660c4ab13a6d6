#include "daemon/http/routes.h"

#include "daemon/pipeline/health.h"

static struct error *route_health(struct request *request)
{
    SCOPED(health_deinit) struct health health;
    health_init(&health, request->service);
    enum stage stage = health_failing_stage(&health);
    if (stage < STAGES)
        return request_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                              error_prefix(TAKE(health.problems[stage]), "%s", stage_name(stage)));
    sink_string(&request->body, "ok\n");
    return NULL;
}

const struct route routes[] = {
    {"/debug/pprof/profile", route_live_profile, true},
    {"/v1/profile", route_stored_profile, true},
    {"/v1/timeline", route_timeline, true},
    {"/v1/why", route_why, true},
    {"/v1/incident", route_incident, true},
    {"/v1/status", route_status, false},
    {"/metrics", route_metrics, false},
    {"/healthz", route_health, false},
    {PAGE_PATH, route_page, false},
    {0},
};
