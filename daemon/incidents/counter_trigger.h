/* Decides when pressure, throttling or an OOM kill is an incident. */
#pragma once

#include "daemon/incidents/incident_trigger.h"
#include "lib/base/hash_map.h"

enum {
    PRESSURE_KINDS = 3
};

DEFINE_HASH_MAP(condition_map, struct incident_condition)

/* A zeroed trigger has seen nothing. */
struct counter_trigger {
    struct incident_condition pressure[PRESSURE_KINDS];
    struct condition_map throttled; /* By the hash of a cgroup's path, so that none hides another. */
    double held_up; /* The target's threads that waited for I/O or memory, in the latest window of waits. */
};

void counter_trigger_deinit(struct counter_trigger *trigger);

/* Takes each window of waits in turn. They say whether the host's stalls are a narrower target's too. */
void counter_trigger_note_waits(struct counter_trigger *trigger, const struct profile *window);

/* Takes each window of counters in turn. Returns the incident that it calls for, or one that began at 0. */
struct incident counter_trigger_update(struct counter_trigger *trigger,
                                       const struct incident_settings *settings,
                                       const struct profile *window);

/* An incident has been saved, and shows whatever is high now. */
void counter_trigger_mark_reported(struct counter_trigger *trigger);
