#include "daemon/http/routes.h"

#include "daemon/http/answers.h"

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
