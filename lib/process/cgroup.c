#include "lib/process/cgroup.h"

#include <errno.h>
#include <mntent.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/process/container.h"

#define HEX_DIGITS "0123456789abcdef"

enum {
    MAX_DEPTH = 32
};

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
        if (is_unit(name))
            unit = name;
        read_pod(name, cgroup->pod);
    }
    cgroup->unit = string_copy(unit);
    const char *id = container_id_in(path);
    if (id)
        memcpy(cgroup->container, id, CONTAINER_ID_LENGTH);
}

void cgroup_deinit(struct cgroup *cgroup)
{
    free(cgroup->path);
    free(cgroup->unit);
}

static void find_mount(struct cgroup_controller *controller)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return;
    char buffer[4096];
    for (struct mntent entry; getmntent_r(mounts, &entry, buffer, sizeof(buffer));) {
        bool has_controller = text_equals(entry.mnt_type, "cgroup") && hasmntopt(&entry, controller->name);
        if (has_controller || (!controller->mount && text_equals(entry.mnt_type, "cgroup2"))) {
            free(controller->mount);
            controller->mount = string_copy(entry.mnt_dir);
            controller->is_version1 = has_controller;
        }
    }
    endmntent(mounts);
}

/* False too if either is out of reach. */
static bool are_different_files(const char *one, const char *other)
{
    struct stat first, second;
    return stat(one, &first) == 0 && stat(other, &second) == 0 &&
           (first.st_dev != second.st_dev || first.st_ino != second.st_ino);
}

void cgroup_controller_find(struct cgroup_controller *controller, const char *name)
{
    *controller = (struct cgroup_controller){.name = name};
    find_mount(controller);
    /* A container's own mount shows only its part of the tree. */
    SCOPED_FREE char *own = string_format("%s/cgroup.procs", controller->mount ? controller->mount : "");
    SCOPED_FREE char *hosts = string_format(HOST_ROOT "%s", own);
    if (controller->mount && are_different_files(own, hosts)) {
        free(controller->mount);
        controller->mount = cgroup_parent_path(hosts);
    }
}

/* Its path in @membership, as the kernel wrote it: relative to our cgroup namespace. */
static char *find_relative_path(const struct cgroup_controller *controller, const char *membership)
{
    const char *wanted = controller->is_version1 ? controller->name : "";
    SCOPED_FREE char *lines = membership ? string_copy(membership) : NULL;
    for (char *rest = lines, *line; controller->mount && (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *names = strsep(&line, ":");
        for (const char *name; line && (name = strsep(&names, ","));)
            if (text_equals(name, wanted))
                return *line == '/' ? string_copy(line) : NULL;
    }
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

static bool find_own_folder(void *context, const char *folder, uint64_t id)
{
    char **found = context;
    SCOPED(id_list_deinit) struct id_list pids = {0};
    if (!*found)
        add_processes(&pids, folder, id);
    if (id_list_has(&pids, getpid()))
        *found = string_copy(folder);
    return !*found;
}

/* The kernel does not say where a namespace begins. But our own cgroup has a path both in it and outside. */
static char *find_namespace_root(const struct cgroup_controller *controller)
{
    SCOPED_FREE char *membership = file_read_all("/proc/self/cgroup", 1 << 20, NULL);
    SCOPED_FREE char *inside = find_relative_path(controller, membership);
    SCOPED_FREE char *folder = NULL;
    if (inside)
        cgroup_walk(controller->mount, find_own_folder, &folder);
    if (!folder)
        return NULL;
    const char *path = folder + strlen(controller->mount), *tail = inside[1] ? inside : "";
    return text_ends_with(path, tail) ? memory_copy(path, strlen(path) - strlen(tail)) : NULL;
}

void cgroup_controller_init(struct cgroup_controller *controller, const char *name)
{
    cgroup_controller_find(controller, name);
    if (are_different_files("/proc/1/ns/cgroup", "/proc/self/ns/cgroup"))
        controller->namespace_root = find_namespace_root(controller);
}

void cgroup_controller_deinit(struct cgroup_controller *controller)
{
    free(controller->mount);
    free(controller->namespace_root);
}

bool cgroup_controller_is_present(const struct cgroup_controller *controller)
{
    if (!controller->mount || controller->is_version1)
        return controller->mount;
    SCOPED_FREE char *names = cgroup_controller_read(controller, "", "cgroup.controllers");
    for (char *rest = names, *name; (name = strsep(&rest, " \n"));)
        if (text_equals(name, controller->name))
            return true;
    return false;
}

char *cgroup_controller_path(const struct cgroup_controller *controller, const char *membership)
{
    SCOPED_FREE char *relative = find_relative_path(controller, membership);
    if (!relative)
        return NULL;
    SCOPED_FREE char *root = string_copy(controller->namespace_root ? controller->namespace_root : "");
    const char *rest = relative;
    for (; cgroup_is_within(rest, "/.."); rest += strlen("/..")) {
        if (!*root)
            return NULL;
        *strrchr(root, '/') = '\0';
    }
    rest += text_equals(rest, "/");
    return *root || *rest ? string_format("%s%s", root, rest) : string_copy("/");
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

bool cgroup_is_within(const char *path, const char *ancestor)
{
    return text_starts_with(path, ancestor) && (!path[strlen(ancestor)] || path[strlen(ancestor)] == '/');
}

char *cgroup_parent_path(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && path[1] ? memory_copy(path, slash == path ? 1 : (size_t)(slash - path)) : NULL;
}

char *cgroup_find_mount(void)
{
    struct cgroup_controller controller = {.name = CGROUP_SAMPLES};
    find_mount(&controller);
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

void cgroup_list_processes(const char *folder, struct id_list *pids)
{
    add_processes(pids, folder, 0);
    cgroup_walk(folder, add_processes, pids);
}
