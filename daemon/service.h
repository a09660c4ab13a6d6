/*
 * The running daemon. It joins the parts, none of which knows of it: the pipeline, the pusher and incidents,
 * which observe its windows, and the server. Only the main thread starts, reloads and stops it.
 */
#pragma once

#include "daemon/broker/broker.h"
#include "daemon/http/server.h"
#include "daemon/http/status.h"
#include "daemon/incidents/incidents.h"
#include "daemon/push/pusher.h"

struct service {
    struct pipeline pipeline;
    struct live_history history;
    struct pusher *pusher;
    struct incidents *incidents;
    struct status_source status;
    char *state_directory, *socket_path;
    struct broker broker;
    struct server *server;
    struct settings *settings;
    struct settings *sampler_settings; /* The sampler borrows its target, so they can outlive a reload. */
    bool has_logged_counters;          /* For the writer thread. */
};

/* Takes over @settings. Call service_stop() afterwards, even if this fails. No thread may be running. */
struct error *service_start(struct service *service, struct settings *settings);

/* Takes over @settings. If they cannot be applied, the old ones stay. */
struct error *service_reload(struct service *service, struct settings *settings);

/* Saves the open window. */
void service_stop(struct service *service);
