/*
 * Watches each window for high load, pressure, throttling and OOM kills, and saves the minutes around them
 * with a report on what changed.
 * An incident is saved at once, in case the machine does not last, and again when its aftermath is in.
 */
#pragma once

#include "daemon/incidents/incident_trigger.h"
#include "daemon/pipeline/live_history.h"
#include "daemon/pipeline/writer.h"

struct incidents;

struct incidents *incidents_create(const struct live_history *history);

/* Completes an incident that is still open. Call it once the writer has stopped. */
void incidents_destroy(struct incidents *incidents);

/* For any thread. */
void incidents_configure(struct incidents *incidents, const struct incident_settings *settings);

/* It needs one for each stream. */
struct window_observer incidents_observer(struct incidents *incidents, enum history_stream stream);
