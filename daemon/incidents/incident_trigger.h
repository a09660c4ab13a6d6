/* Decides when load has become an incident. */
#pragma once

#include "lib/base/options.h"
#include "lib/profile/profile.h"

struct incident_settings {
    int64_t cpu_percent, softirq_percent; /* 0 is off. */
    int64_t hold, margin, gap;
    uint64_t max_disk;
};

extern const struct incident_settings default_incident_settings;
extern const struct option_spec incident_option_specs[];

struct incident_condition {
    int64_t hot_since; /* Or 0. */
    int64_t hot_for;
    bool reported; /* It has to cool down before it counts again. */
};

/* A zeroed trigger has seen nothing. */
struct incident_trigger {
    struct incident_condition cpu, softirq;
    int64_t last_incident;
    bool was_mostly_lost; /* The previous window. */
};

struct incident {
    int64_t began;
    char reason[96];
};

/* Takes each window in turn. Returns true, and fills in @incident, when one should be saved. */
bool incident_trigger_update(struct incident_trigger *trigger, const struct incident_settings *settings,
                             const struct profile *window, size_t cpu_count, struct incident *incident);
