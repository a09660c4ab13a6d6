#include "lib/collect/counters/oom_kills.h"

#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"

struct memory_cgroup {
    struct cgroup cgroup;
    struct memory_cgroup *parent;
    uint64_t id, count;
    bool has_controller;         /* Otherwise its kills are counted further out. */
    bool is_needed;              /* It or one inside it has members, or a count to remember. */
    struct process_name largest; /* Of its members, if it has any. */
    double largest_resident;

    /* Within a reading. */
    double kills;
    bool has_vanished;
    struct memory_cgroup *suspect;
    size_t suspects;
};

static uint64_t read_host_count(void)
{
    SCOPED_FREE char *text = file_read_all("/proc/vmstat", 1 << 20, NULL);
    return counter_parse(text, "oom_kill");
}

/* Version 2 counts the kills of the cgroups inside too. The root has the host's count. */
static uint64_t read_count(const struct oom_kills *kills, struct memory_cgroup *each)
{
    if (text_equals(each->cgroup.path, "/")) {
        each->has_controller = true;
        return kills->host_count;
    }
    SCOPED_FREE char *text =
        cgroup_controller_read(&kills->controller, each->cgroup.path,
                               kills->controller.is_version1 ? "memory.oom_control" : "memory.events");
    each->has_controller = text;
    return counter_parse(text, "oom_kill");
}

/* Adds it and the cgroups around it, as far as they are new. With @skips_past, they count from now. */
static struct memory_cgroup *find_cgroup(struct oom_kills *kills, const char *path, bool skips_past)
{
    struct memory_cgroup *first = NULL, **link = &first;
    for (SCOPED_FREE char *at = string_copy(path); at;) {
        struct memory_cgroup **known = kill_map_put(&kills->cgroups, hash_bytes(at, strlen(at)));
        if ((*link = *known))
            break;
        struct memory_cgroup *added = *link = *known = memory_allocate(1, sizeof(*added));
        cgroup_init(&added->cgroup, at);
        added->id = kills->controller.mount ? cgroup_controller_id(&kills->controller, at) : 0;
        added->count = skips_past ? read_count(kills, added) : 0;
        link = &added->parent;
        free(at);
        at = cgroup_parent_path(added->cgroup.path);
    }
    return first;
}

static bool is_in_scope(const struct oom_kills *kills, const char *path)
{
    size_t length = kills->scope ? strlen(kills->scope) : 0;
    return length && text_starts_with(path, kills->scope) &&
           (length == 1 || !path[length] || path[length] == '/');
}

static bool add_folder(void *context, const char *folder, uint64_t id)
{
    struct oom_kills *kills = context;
    (void)id;
    find_cgroup(kills, folder + strlen(kills->controller.mount), false);
    return true;
}

/* The scope is walked after every kill, so a cgroup that is new to a walk had no kills at the last. */
static void add_scope(struct oom_kills *kills)
{
    if (!kills->scope || !kills->controller.mount)
        return;
    find_cgroup(kills, kills->scope, false);
    SCOPED_FREE char *folder =
        string_format("%s%s", kills->controller.mount, kills->scope[1] ? kills->scope : "");
    cgroup_walk(folder, add_folder, kills);
}

/* The nearest cgroup whose count includes the kills in @each, or NULL. */
static struct memory_cgroup *enclosing_count(const struct oom_kills *kills, const struct memory_cgroup *each)
{
    struct memory_cgroup *outer = each->parent;
    while (outer && outer->parent &&
           (kills->controller.is_version1 || outer->has_vanished || !outer->has_controller))
        outer = outer->parent;
    return outer;
}

/* Leaves in each cgroup the kills that none inside it accounts for. */
static void count_kills(struct oom_kills *kills)
{
    add_scope(kills);
    hash_map_for_each (entry, &kills->cgroups) {
        struct memory_cgroup *each = entry->value;
        uint64_t id = each->parent ? cgroup_controller_id(&kills->controller, each->cgroup.path) : each->id;
        each->has_vanished = id != each->id;
        each->count = each->has_vanished ? 0 : each->count;
        each->id = id;
        each->kills = 0;
        each->suspects = 0;
    }
    hash_map_for_each (entry, &kills->cgroups) {
        struct memory_cgroup *each = entry->value;
        double added = counter_advance(&each->count, read_count(kills, each));
        each->kills += added;
        struct memory_cgroup *outer = enclosing_count(kills, each);
        if (outer)
            outer->kills -= added;
        if (outer && each->has_vanished && each->largest.pid) {
            outer->suspect = each;
            outer->suspects++;
        }
    }
}

static void add_rows(const struct oom_kills *kills, struct profile *header)
{
    hash_map_for_each (entry, &kills->cgroups) {
        const struct memory_cgroup *each = entry->value, *owner = each->suspects == 1 ? each->suspect : each;
        /* The root's count is the whole host's, and says nothing of who was killed. */
        bool is_host = !owner->parent;
        if (!is_in_scope(kills, owner->cgroup.path) && (is_host || !owner->largest.pid))
            continue;
        counter_rows_add(header,
                         is_host ? (struct counter_owner){0}
                                 : (struct counter_owner){&owner->largest, &owner->cgroup, NULL},
                         (double[COUNTER_COUNT]){[COUNTER_OOM_KILLS] = each->kills});
    }
}

static void destroy_cgroup(struct memory_cgroup *each)
{
    cgroup_deinit(&each->cgroup);
    free(each);
}

static void forget_members(struct oom_kills *kills)
{
    hash_map_for_each (entry, &kills->cgroups) {
        struct memory_cgroup *each = entry->value;
        bool is_needed = each->largest.pid || !each->parent ||
                         (each->count && is_in_scope(kills, each->cgroup.path)) ||
                         (kills->scope && text_equals(each->cgroup.path, kills->scope));
        for (; is_needed && each; each = each->parent)
            each->is_needed = true;
    }
    SCOPED_VECTOR(uint64_t) unneeded = {0};
    hash_map_for_each (entry, &kills->cgroups) {
        if (!entry->value->is_needed)
            vector_push(&unneeded, entry->key);
        entry->value->is_needed = false;
        entry->value->largest.pid = 0;
        entry->value->largest.comm[0] = '\0';
    }
    vector_for_each (key, &unneeded) {
        destroy_cgroup(*kill_map_get(&kills->cgroups, *key));
        kill_map_remove(&kills->cgroups, *key);
    }
}

void oom_kills_init(struct oom_kills *kills, const char *scope)
{
    *kills = (struct oom_kills){.scope = scope ? string_copy(scope) : NULL, .host_count = read_host_count()};
    cgroup_controller_init(&kills->controller, "memory");
    find_cgroup(kills, scope && kills->controller.mount ? scope : "/", true);
    if (kills->host_count)
        count_kills(kills);
}

void oom_kills_deinit(struct oom_kills *kills)
{
    hash_map_for_each (entry, &kills->cgroups)
        destroy_cgroup(entry->value);
    kill_map_deinit(&kills->cgroups);
    cgroup_controller_deinit(&kills->controller);
    free(kills->scope);
}

void oom_kills_read(struct oom_kills *kills, struct profile *header)
{
    uint64_t count = read_host_count();
    if (count > kills->host_count) {
        kills->host_count = count;
        count_kills(kills);
        add_rows(kills, header);
    }
    forget_members(kills);
}

void oom_kills_add_member(struct oom_kills *kills, const char *path, const struct process_name *process,
                          double resident)
{
    struct memory_cgroup *each = find_cgroup(kills, path, true);
    while (each->parent && !each->has_controller)
        each = each->parent;
    if (!each->largest.pid || resident > each->largest_resident) {
        each->largest = *process;
        each->largest_resident = resident;
    }
}
