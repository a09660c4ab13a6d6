/* How the daemon is doing at one moment, for /v1/status and /metrics. */
#pragma once

#include "daemon/http/own_cost.h"
#include "daemon/incidents/incident_files.h"
#include "daemon/pipeline/health.h"
#include "daemon/service.h"

struct status {
    const struct service *service;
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
    struct profile latest; /* The counters and notes of the latest whole window. */
};

void status_init(struct status *status, struct service *service);
void status_deinit(struct status *status);

void status_write_json(const struct status *status, struct sink *sink);
void status_write_text(const struct status *status, struct sink *sink);
void status_write_metrics(const struct status *status, struct sink *sink);

/* The audit since the start, with windows that were dropped counted as missed. */
struct cpu_audit status_audit(const struct status *status);

/* From the oldest sample to the newest, or zeroes. */
struct span status_extent(const struct status *status);
