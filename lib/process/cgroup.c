#include "lib/process/cgroup.h"

#include <errno.h>
#include <mntent.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"

#define HEX_DIGITS "0123456789abcdef"
#define SCAN_INTERVAL (5 * SECOND)

enum {
    FULL_CONTAINER_ID_LENGTH = 64,
    MAX_CGROUPS = 16384,
    MAX_DEPTH = 32
};

/* Runtimes write ID, docker-ID.scope, cri-containerd-ID.scope and the like. conmon is outside its container.
 */
static const char *container_id_in(const char *name)
{
    for (const char *at = name; *at && !strstr(name, "conmon"); at++) {
        size_t length = strspn(at, HEX_DIGITS);
        if (length == FULL_CONTAINER_ID_LENGTH)
            return at;
        at += length ? length - 1 : 0;
    }
    return NULL;
}

/* The kubelet writes podUID, with underscores for hyphens under systemd. A static pod's has neither. */
static void read_pod(const char *name, char *pod)
{
    for (const char *at = name; (at = strstr(at, "pod"));) {
        at += strlen("pod");
        size_t length = strspn(at, HEX_DIGITS "-_");
        if (length != POD_UID_LENGTH && length != POD_UID_LENGTH - 4)
            continue;
        for (size_t i = 0; i < length; i++)
            pod[i] = (char)(at[i] == '_' ? '-' : at[i]);
        pod[length] = '\0';
    }
}

static bool is_unit(const char *name)
{
    return text_ends_with(name, ".service") || text_ends_with(name, ".scope") ||
           text_ends_with(name, ".socket") || text_ends_with(name, ".mount") || text_ends_with(name, ".swap");
}

void cgroup_init(struct cgroup *cgroup, const char *path)
{
    *cgroup = (struct cgroup){.path = string_copy(path)};
    SCOPED_FREE char *names = string_copy(path);
    const char *unit = "";
    for (char *rest = names, *name; (name = strsep(&rest, "/"));) {
        const char *id = container_id_in(name);
        if (id)
            memcpy(cgroup->container, id, CONTAINER_ID_LENGTH);
        if (is_unit(name))
            unit = name;
        read_pod(name, cgroup->pod);
    }
    cgroup->unit = string_copy(unit);
}

void cgroup_deinit(struct cgroup *cgroup)
{
    free(cgroup->path);
    free(cgroup->unit);
}

void cgroup_controller_init(struct cgroup_controller *controller, const char *name)
{
    *controller = (struct cgroup_controller){.name = name};
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return;
    char buffer[4096];
    for (struct mntent entry; getmntent_r(mounts, &entry, buffer, sizeof(buffer));) {
        bool has_controller = text_equals(entry.mnt_type, "cgroup") && hasmntopt(&entry, name);
        if (has_controller || (!controller->mount && text_equals(entry.mnt_type, "cgroup2"))) {
            free(controller->mount);
            controller->mount = string_copy(entry.mnt_dir);
            controller->is_version1 = has_controller;
        }
    }
    endmntent(mounts);
}

void cgroup_controller_deinit(struct cgroup_controller *controller)
{
    free(controller->mount);
}

char *cgroup_controller_path(const struct cgroup_controller *controller, const char *membership)
{
    const char *wanted = controller->is_version1 ? controller->name : "";
    SCOPED_FREE char *lines = string_copy(membership);
    for (char *rest = lines, *line; controller->mount && (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *names = strsep(&line, ":");
        /* One outside our cgroup namespace starts with two dots, and is not below the mount. */
        for (const char *name; line && (name = strsep(&names, ","));)
            if (text_equals(name, wanted))
                return *line == '/' && !text_starts_with(line, "/..") ? string_copy(line) : NULL;
    }
    return NULL;
}

char *cgroup_controller_read(const struct cgroup_controller *controller, const char *path, const char *file)
{
    SCOPED_FREE char *full = string_format("%s%s/%s", controller->mount, path, file);
    return file_read_all(full, 1 << 20, NULL);
}

uint64_t cgroup_controller_id(const struct cgroup_controller *controller, const char *path)
{
    SCOPED_FREE char *folder = string_format("%s%s", controller->mount, path);
    struct stat status;
    return stat(folder, &status) == 0 ? status.st_ino : 0;
}

char *cgroup_parent_path(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && path[1] ? memory_copy(path, slash == path ? 1 : (size_t)(slash - path)) : NULL;
}

char *cgroup_find_mount(void)
{
    struct cgroup_controller controller;
    cgroup_controller_init(&controller, "perf_event");
    return controller.mount;
}

struct walk {
    /* Returns whether to go on into @folder. */
    bool (*visit)(void *context, const char *folder, uint64_t id);
    void *context;
};

static void walk_below(const char *folder, const struct walk *walk, int depth) // NOLINT(misc-no-recursion)
{
    SCOPED_DIR DIR *stream = depth < MAX_DEPTH ? opendir(folder) : NULL;
    for (struct dirent *entry; stream && (entry = readdir(stream));) {
        if (entry->d_type != DT_DIR || text_equals(entry->d_name, ".") || text_equals(entry->d_name, ".."))
            continue;
        SCOPED_FREE char *child = string_format("%s/%s", folder, entry->d_name);
        if (walk->visit(walk->context, child, entry->d_ino))
            walk_below(child, walk, depth + 1);
    }
}

void cgroup_walk(const char *folder, bool (*visit)(void *context, const char *folder, uint64_t id),
                 void *context)
{
    walk_below(folder, &(struct walk){visit, context}, 0);
}

char *cgroup_read_path(pid_t tid)
{
    SCOPED_FREE char *file = string_format("/proc/%d/cgroup", tid);
    SCOPED_FREE char *text = file_read_all(file, 1 << 20, NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (text_starts_with(line, "0::"))
            return string_copy(line + strlen("0::"));
    return NULL;
}

static bool add_processes(void *pids, const char *folder, uint64_t id)
{
    (void)id;
    SCOPED_FREE char *path = string_format("%s/cgroup.procs", folder);
    SCOPED_FREE char *text = file_read_all(path, 64 << 20, NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (*line && *line != '0')
            id_list_add(pids, (int)strtol(line, NULL, 10));
    return true;
}

void cgroup_list_processes(const char *folder, struct id_list *pids)
{
    add_processes(pids, folder, 0);
    cgroup_walk(folder, add_processes, pids);
}

void cgroup_table_init(struct cgroup_table *table, bool live)
{
    *table = (struct cgroup_table){.mount = live ? cgroup_find_mount() : NULL};
}

static void forget_all(struct cgroup_table *table)
{
    hash_map_for_each (entry, &table->cgroups)
        cgroup_deinit(&entry->value);
    cgroup_map_deinit(&table->cgroups);
}

void cgroup_table_deinit(struct cgroup_table *table)
{
    forget_all(table);
    free(table->mount);
}

void cgroup_table_add(struct cgroup_table *table, uint64_t id, const char *path)
{
    /* Removals are not reported. Those that still exist are found again when they are sampled. */
    if (table->cgroups.count >= MAX_CGROUPS)
        forget_all(table);
    struct cgroup *cgroup = cgroup_map_put(&table->cgroups, id);
    cgroup_deinit(cgroup);
    cgroup_init(cgroup, path);
}

static void learn_from_thread(struct cgroup_table *table, uint64_t id, pid_t tid)
{
    SCOPED_FREE char *file = tid > 0 ? string_format("/proc/%d/cgroup", tid) : NULL;
    SCOPED_FREE char *text = file ? file_read_all(file, 1 << 20, NULL) : string_copy("0::/");
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *path = strchr(line, '/');
        SCOPED_FREE char *folder = path ? string_format("%s%s", table->mount, path) : NULL;
        struct stat status;
        if (folder && stat(folder, &status) == 0 && status.st_ino == id)
            cgroup_table_add(table, id, path);
    }
}

static bool learn_folder(void *context, const char *folder, uint64_t id)
{
    struct cgroup_table *table = context;
    if (!cgroup_map_get(&table->cgroups, id))
        cgroup_table_add(table, id, folder + strlen(table->mount));
    return true;
}

const struct cgroup *cgroup_table_find(struct cgroup_table *table, uint64_t id, pid_t tid)
{
    const struct cgroup *cgroup = cgroup_map_get(&table->cgroups, id);
    if (cgroup || !id || !table->mount)
        return cgroup;
    learn_from_thread(table, id, tid);
    if (!cgroup_map_get(&table->cgroups, id))
        learn_from_thread(table, id, 0);
    int64_t now = clock_monotonic();
    if (!cgroup_map_get(&table->cgroups, id) &&
        (!table->scanned_at || now - table->scanned_at > SCAN_INTERVAL)) {
        table->scanned_at = now;
        cgroup_walk(table->mount, learn_folder, table);
    }
    return cgroup_map_get(&table->cgroups, id);
}

struct search {
    enum cgroup_selector selector;
    const char *name;
    char *first, *second;
};

static bool match_folder(void *context, const char *folder, uint64_t id)
{
    (void)id;
    struct search *search = context;
    const char *name = path_basename(folder), *container = container_id_in(name);
    if (search->selector == CGROUP_BY_CONTAINER) {
        if (!container || !text_starts_with(container, search->name))
            return true;
    } else if (!text_starts_with(name, search->name) ||
               (name[strlen(search->name)] && !text_equals(name + strlen(search->name), ".service"))) {
        /* The units inside a container are not this system's. */
        return !container;
    }
    if (!search->second)
        *(search->first ? &search->second : &search->first) = string_copy(folder);
    return false;
}

static struct error *locate_path(const char *mount, const char *path, char **folder)
{
    size_t length = strlen(mount);
    const char *inside =
        text_starts_with(path, mount) && (!path[length] || path[length] == '/') ? path + length : path;
    SCOPED_FREE char *full = string_format("%s/%s", mount, inside + strspn(inside, "/"));
    SCOPED_FREE char *processes = string_format("%s/cgroup.procs", full);
    if (access(processes, F_OK) != 0)
        return error_remedy(error_create("there is no cgroup %s", path),
                            "Name a folder below %s. /proc/PID/cgroup shows where a process is.", mount);
    *folder = TAKE(full);
    return NULL;
}

struct error *cgroup_locate(enum cgroup_selector selector, const char *name, char **folder)
{
    SCOPED_FREE char *mount = cgroup_find_mount();
    if (!mount)
        return error_remedy(error_create("cannot find cgroups: cgroup2 is not mounted"),
                            "Mount it at /sys/fs/cgroup, or name the process with -p PID.");
    if (selector == CGROUP_BY_PATH)
        return locate_path(mount, name, folder);

    struct search search = {.selector = selector, .name = name};
    cgroup_walk(mount, match_folder, &search);
    SCOPED_FREE char *first = search.first;
    SCOPED_FREE char *second = search.second;
    bool by_unit = selector == CGROUP_BY_UNIT;
    if (!first)
        return error_remedy(error_create("no %s %s is running", by_unit ? "unit" : "container", name), "%s",
                            by_unit ? "List them with: systemctl list-units --state=running"
                                    : "Give its id, not its name, as docker ps or crictl ps shows it.");
    if (second)
        return error_remedy(error_create("%s matches both %s and %s", name, first, second),
                            "Choose one with --cgroup PATH.");
    *folder = TAKE(first);
    return NULL;
}
