/*
 * The pusher sends windows to Pyroscope from a thread of its own. Its queue is bounded, so a server
 * that is slow or down costs the oldest uploads and nothing else.
 */
#pragma once

#include "daemon/pipeline/writer.h"
#include "daemon/settings.h"

struct pusher_report {
    char server[256]; /* Without any password. "" when pushing is off. */
    uint64_t sent, dropped, failures, queued;
    char problem[512]; /* Why the latest attempt failed, or "". */
};

struct pusher;

struct error *pusher_create(struct pusher **pusher);

/* Gives the queue a moment to empty first. */
void pusher_destroy(struct pusher *pusher);

/* Copies what it needs. Uploads that are waiting go to the new server. */
void pusher_configure(struct pusher *pusher, const struct settings *settings);

struct window_observer pusher_observer(struct pusher *pusher);
struct pusher_report pusher_report(struct pusher *pusher);
