/* How the daemon is doing at one moment, for /v1/status and /metrics. */
#pragma once

#include "daemon/http/own_cost.h"
#include "daemon/incidents/incident_files.h"
#include "daemon/pipeline/health.h"
#include "daemon/pipeline/live_history.h"
#include "daemon/push/pusher.h"

/* Where a status comes from. It does not change while the server runs. */
struct status_source {
    struct pipeline *pipeline;
    const struct live_history *history;
    struct pusher *pusher;
    const char *socket_path;
    const char *tcp_address; /* Or NULL. */
    int64_t started_at;      /* Monotonic. */
};

struct status {
    const struct status_source *source;
    int64_t uptime;
    struct health health;
    bool sampling;        /* Every stage works. */
    size_t queued_slices; /* That wait for the writer. */
    struct sampler_report sampler;
    struct writer_report writer;
    struct pusher_report pusher;
    struct history_survey history;
    struct error *survey_problem; /* If history could not be read. */
    int64_t projected_retention;
    struct own_cost cost;
    struct incident_list incidents;
    struct profile latest;    /* The counters and notes of the latest whole window. */
    struct profile uncounted; /* Only notes, on the counters that this host lacks. */
};

void status_init(struct status *status, const struct status_source *source);
void status_deinit(struct status *status);

/* The audit since the start, with windows that were dropped counted as missed. */
struct cpu_audit status_audit(const struct status *status);

/* From the oldest sample to the newest, or zeroes. */
struct span status_extent(const struct status *status);

/* No window that ends by this time will grow. Before the first one ends, it is the daemon's start. */
int64_t status_closed_until(const struct status *status);
