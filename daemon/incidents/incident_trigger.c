#include "daemon/incidents/incident_trigger.h"

#include <math.h>

#include "lib/base/clock.h"
#include "lib/base/hash_map.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/collect/target.h"
#include "lib/profile/quality.h"
#include "lib/profile/quality_parts.h"

enum {
    CPU_TIME_VALUE = 1
};

const struct incident_settings default_incident_settings = {
    .cpu_percent = 90,
    .softirq_percent = 50,
    .pressure_percent = 50,
    .throttled_percent = 25,
    .on_oom_kill = true,
    .hold = 20 * SECOND,
    .margin = 180 * SECOND,
    .gap = 900 * SECOND,
    .max_disk = 256 << 20,
};

static struct error *set_percent(void *field, const char *value)
{
    SCOPED_FREE char *digits = memory_copy(value, strlen(value) - text_ends_with(value, "%"));
    struct error *error = parse_integer(text_equals(value, "off") ? "0" : digits, 0, 100, field);
    return error ? error_remedy(error, "Give a percentage such as 80, or off.") : NULL;
}

static struct error *set_switch(void *field, const char *value)
{
    *(bool *)field = text_equals(value, "on");
    return *(bool *)field || text_equals(value, "off") ? NULL : error_usage("'%s' is not on or off", value);
}

#define FIELD(name) offsetof(struct incident_settings, name)

const struct option_spec incident_option_specs[] = {
    {"incident-cpu", 0, "PERCENT", "Of all CPUs together, or off (default 90)", set_percent,
     FIELD(cpu_percent)},
    {"incident-softirq", 0, "PERCENT", "Of any one CPU in softirqs, or off (default 50)", set_percent,
     FIELD(softirq_percent)},
    {"incident-pressure", 0, "PERCENT", "Of the time stalled on CPU, I/O or memory, or off\n(default 50)",
     set_percent, FIELD(pressure_percent)},
    {"incident-throttled", 0, "PERCENT",
     "Of the time that any cgroup's quota holds it back,\nor off (default 25)", set_percent,
     FIELD(throttled_percent)},
    {"incident-oom", 0, "on|off", "Whether an OOM kill is one (default on)", set_switch, FIELD(on_oom_kill)},
    {"incident-hold", 0, "DURATION", "How long a share must stay that high (default 20s)",
     option_set_duration, FIELD(hold)},
    {"incident-margin", 0, "DURATION", "How much to save before and after (default 3m)", option_set_duration,
     FIELD(margin)},
    {"incident-gap", 0, "DURATION", "The least time between two (default 15m)", option_set_duration,
     FIELD(gap)},
    {"incident-max-disk", 0, "SIZE", "The most that they may take (default 256M)", option_set_size,
     FIELD(max_disk)},
    {0},
};

struct cpu_time {
    double sampled, softirq;
};

DEFINE_HASH_MAP(time_by_cpu, struct cpu_time)

/* In percent. */
struct load {
    double total, softirq;
    const char *softirq_cpu;
};

/*
 * A virtual CPU takes no samples while its host runs something else. If idle time is sampled too,
 * the samples therefore tell better than the clock how much time there was to spend.
 */
static double percent_of_time(double spent, double sampled, double elapsed, bool sees_idle)
{
    return 100 * spent / (sees_idle ? fmax(sampled, elapsed / 10) : elapsed);
}

static struct load measure(const struct profile *window, struct span span, size_t cpu_count)
{
    const struct string_table *strings = &window->strings;
    string_id context_key = string_table_find(strings, "context"),
              cpu_key = string_table_find(strings, "cpu");
    SCOPED(time_by_cpu_deinit) struct time_by_cpu cpus = {0};
    double elapsed = (double)(span.end - span.start), sampled = 0, busy = 0;
    for (size_t row = 0; row < window->rows.count && window->value_count > CPU_TIME_VALUE; row++) {
        labels_id labels = window->rows.items[row].labels;
        const char *context = profile_string(window, profile_label_value(window, labels, context_key));
        double time = profile_row_values(window, row)[CPU_TIME_VALUE];
        struct cpu_time *cpu = time_by_cpu_put(&cpus, profile_label_value(window, labels, cpu_key));
        sampled += time;
        busy += text_equals(context, "idle") ? 0 : time;
        cpu->sampled += time;
        cpu->softirq += text_equals(context, "softirq") ? time : 0;
    }

    /* After a loss, the samples that are left no longer tell how much time there was. */
    uint64_t lost = window->quality[QUALITY_LOST] + window->quality[QUALITY_THROTTLED];
    bool sees_idle = text_starts_with(profile_attribute(window, ATTRIBUTE_TARGET), TARGET_WHOLE_SYSTEM) &&
                     lost <= window->quality[QUALITY_SAMPLES] / 10;
    if (!sees_idle)
        busy += (double)window->audit.missed;
    struct load load = {percent_of_time(busy, sampled, elapsed * (double)cpu_count, sees_idle), 0, ""};
    hash_map_for_each (cpu, &cpus) {
        double percent = percent_of_time(cpu->value.softirq, cpu->value.sampled, elapsed, sees_idle);
        if (percent > load.softirq) {
            load.softirq = percent;
            load.softirq_cpu = profile_string(window, (string_id)cpu->key);
        }
    }
    return load;
}

bool incident_condition_update(struct incident_condition *condition, double percent, int64_t threshold,
                               struct span span, int64_t hold)
{
    if (!threshold || percent < (double)threshold) {
        *condition = (struct incident_condition){0};
        return false;
    }
    condition->hot_since = condition->hot_since ? condition->hot_since : span.start;
    condition->hot_for += span.end - span.start;
    /* Windows are never quite their nominal length. */
    return !condition->reported && condition->hot_for >= hold - hold / 20;
}

int64_t incident_condition_began(const struct incident_condition *condition, struct span span, int64_t hold)
{
    int64_t earliest = span.start - hold;
    return condition->hot_since > earliest ? condition->hot_since : earliest;
}

static void mark_reported(struct incident_trigger *trigger, int64_t now)
{
    trigger->softirq.reported = trigger->softirq.hot_since;
    trigger->cpu.reported = trigger->cpu.hot_since;
    trigger->last_incident = now;
}

bool incident_trigger_admit(struct incident_trigger *trigger, const struct incident_settings *settings,
                            int64_t now)
{
    if (llabs(now - trigger->last_incident) < settings->gap)
        return false;
    mark_reported(trigger, now);
    return true;
}

bool incident_trigger_update(struct incident_trigger *trigger, const struct incident_settings *settings,
                             const struct profile *window, size_t cpu_count, struct incident *incident)
{
    struct span span = profile_extent(window);
    if (span.end <= span.start)
        return false;
    struct load load = measure(window, span, cpu_count);
    /*
     * A window that lost most of its samples has little to show, and may be as long as a stall. Only the
     * kernel's count can say what the load was. If the next is like it, the load itself causes the loss.
     */
    struct quality_part quality = quality_of_profile(window);
    bool is_mostly_lost =
        quality_shortfall(window, &quality) == SHORTFALL_LOST && quality_lost_share(window, &quality) > 0.5;
    bool ends_stall = is_mostly_lost && !trigger->was_mostly_lost;
    trigger->was_mostly_lost = is_mostly_lost;
    if (ends_stall) {
        if (window->audit.missed)
            incident_condition_update(&trigger->cpu, load.total, settings->cpu_percent, span, settings->hold);
        return false;
    }
    bool by_softirq = incident_condition_update(&trigger->softirq, load.softirq, settings->softirq_percent,
                                                span, settings->hold);
    bool by_cpu =
        incident_condition_update(&trigger->cpu, load.total, settings->cpu_percent, span, settings->hold);
    if ((!by_softirq && !by_cpu) || llabs(span.end - trigger->last_for_load) < settings->gap)
        return false;

    mark_reported(trigger, span.end);
    trigger->last_for_load = span.end;
    incident->began =
        incident_condition_began(by_softirq ? &trigger->softirq : &trigger->cpu, span, settings->hold);
    if (by_softirq)
        snprintf(incident->reason, sizeof(incident->reason), "CPU %s spent %.0f%% of its time in softirqs",
                 load.softirq_cpu, fmin(load.softirq, 100));
    else
        snprintf(incident->reason, sizeof(incident->reason), "the CPUs were %.0f%% busy",
                 fmin(load.total, 100));
    return true;
}
