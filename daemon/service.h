/*
 * The running daemon, in its parts:
 *
 *     rings ─► sampler ─► queue ─► writer ─► history on disk, or the backlog until it has room
 *                                    ├─► recent ─► requests, with history
 *                                    └─► observers: the pusher, and incidents
 *
 * The main thread starts, reloads and stops it. Requests may use any part from their own threads.
 */
#pragma once

#include "daemon/broker/broker.h"
#include "daemon/incidents/incidents.h"
#include "daemon/pipeline/sampler.h"
#include "daemon/push/pusher.h"

struct service {
    struct slice_queue queue;
    struct recent recent;
    struct sampler *sampler;
    struct writer *writer;
    struct pusher *pusher;
    struct incidents *incidents;
    char *state_directory, *socket_path;
    char *tcp_address;  /* Or NULL. */
    int64_t started_at; /* Monotonic. */

    /* The main thread's own. */
    struct broker broker;
    struct server *server;
    struct settings *settings;
    struct settings *sampler_settings; /* The sampler borrows its target, so they can outlive a reload. */
};

/* Takes over @settings. Call service_stop() afterwards, even if this fails. No thread may be running. */
struct error *service_start(struct service *service, struct settings *settings);

/* Takes over @settings. If they cannot be applied, the old ones stay. */
struct error *service_reload(struct service *service, struct settings *settings);

/* Saves the open window. */
void service_stop(struct service *service);

/*
 * As history_read(), but up to this moment: with the open window, and any that are not saved yet.
 * Call service_catch_up() first.
 */
struct error *service_read(struct service *service, const struct smol_selection *selection,
                           struct profile *profile);

/*
 * Waits until the samples up to @time on the wall clock have been named. Zero stands for now.
 * Returns false if that takes longer than @timeout.
 */
bool service_catch_up(struct service *service, int64_t time, int64_t timeout);

/* As history_survey(), but what is covered includes the windows that are still in memory. */
struct error *service_survey(struct service *service, struct history_survey *survey);
