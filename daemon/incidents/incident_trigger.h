/* Decides when load has become an incident. */
#pragma once

#include "lib/base/options.h"
#include "lib/profile/profile.h"

struct incident_settings {
    int64_t cpu_percent, softirq_percent, pressure_percent, throttled_percent; /* 0 is off. */
    bool on_oom_kill;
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

/* Takes one window's @percent. Returns whether the condition has held for long enough, and is news. */
bool incident_condition_update(struct incident_condition *condition, double percent, int64_t threshold,
                               struct span span, int64_t hold);

/* What rose during the gap after another incident is dated from the gap's end. */
int64_t incident_condition_began(const struct incident_condition *condition, struct span span, int64_t hold);

/* A zeroed trigger has seen nothing. */
struct incident_trigger {
    struct incident_condition cpu, softirq;
    int64_t last_incident;
    int64_t last_for_load; /* A cgroup that is for ever throttled or killed must not hide a spike. */
    bool was_mostly_lost;  /* The previous window. */
};

struct incident {
    int64_t began;
    char reason[192];
};

/* Returns whether one that counters call for may be saved @now. If so, it shows whatever load is high. */
bool incident_trigger_admit(struct incident_trigger *trigger, const struct incident_settings *settings,
                            int64_t now);

/* Takes each window of CPU time in turn. Returns true, and fills in @incident, when one should be saved. */
bool incident_trigger_update(struct incident_trigger *trigger, const struct incident_settings *settings,
                             const struct profile *window, size_t cpu_count, struct incident *incident);
