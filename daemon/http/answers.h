/* The answers that routes.c lists. Each is in a file route_NAME.c. */
#pragma once

#include "daemon/http/request.h"

struct error *route_live_profile(struct request *request);
struct error *route_stored_profile(struct request *request);
struct error *route_why(struct request *request);
struct error *route_incident(struct request *request);
struct error *route_timeline(struct request *request);
struct error *route_page(struct request *request);
struct error *route_status(struct request *request);
struct error *route_metrics(struct request *request);
struct error *route_health(struct request *request);
