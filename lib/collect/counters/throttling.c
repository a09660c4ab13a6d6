#include "lib/collect/counters/throttling.h"

#include "lib/base/clock.h"
#include "lib/base/scope.h"

struct limited_cgroup {
    struct cgroup cgroup;
    struct limited_cgroup *parent;
    uint64_t periods, throttled_periods, throttled;
    double quota; /* In CPUs, or 0. */
    bool has_members;
    struct process_name busiest;
    double busiest_running; /* Since the last reading. */
    double values[COUNTER_COUNT];
};

void throttling_init(struct throttling *throttling)
{
    *throttling = (struct throttling){0};
    cgroup_controller_init(&throttling->controller, "cpu");
}

static void destroy_cgroup(struct limited_cgroup *limited)
{
    cgroup_deinit(&limited->cgroup);
    free(limited);
}

void throttling_deinit(struct throttling *throttling)
{
    hash_map_for_each (entry, &throttling->cgroups)
        destroy_cgroup(entry->value);
    limited_map_deinit(&throttling->cgroups);
    cgroup_controller_deinit(&throttling->controller);
}

/* Without a quota, version 1 says -1 and version 2 says max. */
static double read_quota(const struct cgroup_controller *controller, const char *path)
{
    SCOPED_FREE char *text =
        cgroup_controller_read(controller, path, controller->is_version1 ? "cpu.cfs_quota_us" : "cpu.max");
    char *rest = NULL;
    double quota = text ? strtod(text, &rest) : 0;
    if (quota <= 0)
        return 0;
    SCOPED_FREE char *other =
        controller->is_version1 ? cgroup_controller_read(controller, path, "cpu.cfs_period_us") : NULL;
    double period = strtod(other ? other : rest, NULL);
    return period > 0 ? quota / period : 0;
}

static void read_cgroup(const struct cgroup_controller *controller, struct limited_cgroup *limited,
                        bool is_first)
{
    SCOPED_FREE char *text = cgroup_controller_read(controller, limited->cgroup.path, "cpu.stat");
    if (!text)
        return;
    uint64_t periods = counter_parse(text, "nr_periods");
    uint64_t throttled = controller->is_version1 ? counter_parse(text, "throttled_time")
                                                 : counter_parse(text, "throttled_usec") * MICROSECOND;
    /* It has been made anew. */
    if (periods < limited->periods || throttled < limited->throttled)
        limited->periods = limited->throttled_periods = limited->throttled = 0;
    bool has_moved = periods != limited->periods;
    double *values = is_first ? (double[COUNTER_COUNT]){0} : limited->values, old_quota = limited->quota;
    values[COUNTER_PERIODS] += counter_advance(&limited->periods, periods);
    values[COUNTER_THROTTLED] += counter_advance(&limited->throttled, throttled);
    values[COUNTER_THROTTLED_PERIODS] +=
        counter_advance(&limited->throttled_periods, counter_parse(text, "nr_throttled"));
    if (is_first || has_moved || old_quota > 0)
        limited->quota = read_quota(controller, limited->cgroup.path);
    /* A quota that has just been lifted or raised is still the one that did the throttling. */
    bool was_tighter = old_quota > 0 && (limited->quota == 0 || old_quota < limited->quota);
    values[COUNTER_QUOTA] = was_tighter && values[COUNTER_THROTTLED] > 0 ? old_quota : limited->quota;
}

void throttling_read(struct throttling *throttling)
{
    SCOPED_VECTOR(uint64_t) empty = {0};
    hash_map_for_each (entry, &throttling->cgroups) {
        struct limited_cgroup *limited = entry->value;
        if (limited->has_members)
            read_cgroup(&throttling->controller, limited, false);
        else
            vector_push(&empty, entry->key);
        limited->has_members = false;
        limited->busiest_running = 0;
    }
    vector_for_each (key, &empty) {
        destroy_cgroup(*limited_map_get(&throttling->cgroups, *key));
        limited_map_remove(&throttling->cgroups, *key);
    }
}

/* Adds it and the cgroups around it, as far as they are new. */
static struct limited_cgroup *find_cgroup(struct throttling *throttling, const char *path)
{
    struct limited_cgroup *first = NULL, **link = &first;
    for (SCOPED_FREE char *at = string_copy(path); at;) {
        struct limited_cgroup **known = limited_map_put(&throttling->cgroups, hash_bytes(at, strlen(at)));
        if ((*link = *known))
            break;
        struct limited_cgroup *added = *link = *known = memory_allocate(1, sizeof(*added));
        cgroup_init(&added->cgroup, at);
        read_cgroup(&throttling->controller, added, true);
        link = &added->parent;
        free(at);
        at = cgroup_parent_path(added->cgroup.path);
    }
    return first;
}

const char *throttling_add_member(struct throttling *throttling, const char *path,
                                  const struct process_name *process, double running)
{
    const char *nearest = NULL;
    for (struct limited_cgroup *limited = find_cgroup(throttling, path); limited; limited = limited->parent) {
        limited->has_members = true;
        if (running > limited->busiest_running || !limited->busiest.pid) {
            limited->busiest = *process;
            limited->busiest_running = running;
        }
        if (!nearest && (limited->quota > 0 || limited->values[COUNTER_THROTTLED] > 0))
            nearest = limited->cgroup.path;
    }
    return nearest;
}

void throttling_add_rows(struct throttling *throttling, struct profile *header)
{
    hash_map_for_each (entry, &throttling->cgroups) {
        struct limited_cgroup *limited = entry->value;
        counter_rows_add(header, (struct counter_owner){&limited->busiest, &limited->cgroup, NULL},
                         limited->values);
        memset(limited->values, 0, sizeof(limited->values));
        limited->values[COUNTER_QUOTA] = limited->quota;
    }
}
