/*
 * A cgroup's path says which unit, container and pod it belongs to. Paths are the host's, even inside a
 * container, as long as that has the host's pids.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "lib/base/id_list.h"

#define HOST_ROOT "/proc/1/root"

/* The controllers that place a sample and a unit. Under version 1 their trees differ. */
#define CGROUP_SAMPLES "perf_event"
#define CGROUP_UNITS "name=systemd"

enum {
    CONTAINER_ID_LENGTH = 12,
    POD_UID_LENGTH = 36
};

/* What does not apply is empty. */
struct cgroup {
    char *path;
    char *unit;
    char container[CONTAINER_ID_LENGTH + 1];
    char pod[POD_UID_LENGTH + 1];
};

void cgroup_init(struct cgroup *cgroup, const char *path);
void cgroup_deinit(struct cgroup *cgroup);

/* Our own mount of the hierarchy that perf events use, or NULL. The caller frees it. */
char *cgroup_find_mount(void);

/* A controller belongs to the unified hierarchy, unless a version 1 mount has taken it. */
struct cgroup_controller {
    const char *name;     /* Such as "cpu". Not owned. */
    char *mount;          /* Or NULL. */
    char *namespace_root; /* The path at which our cgroup namespace begins, or NULL. */
    bool is_version1;
};

void cgroup_controller_init(struct cgroup_controller *controller, const char *name);
/* As that, but quicker, and not for cgroup_controller_path(). */
void cgroup_controller_find(struct cgroup_controller *controller, const char *name);
void cgroup_controller_deinit(struct cgroup_controller *controller);

/* False if it is in no hierarchy that we can see. */
bool cgroup_controller_is_present(const struct cgroup_controller *controller);

/* Finds a path for @controller in @membership, which is a /proc/PID/cgroup. The caller frees it, or NULL. */
char *cgroup_controller_path(const struct cgroup_controller *controller, const char *membership);

/* Reads a small @file of the cgroup at @path, as file_read_all() does. */
char *cgroup_controller_read(const struct cgroup_controller *controller, const char *path, const char *file);

/* The inode of that cgroup, which tells it from an earlier one at its path. 0 if there is none. */
uint64_t cgroup_controller_id(const struct cgroup_controller *controller, const char *path);

/* Visits the folder of each cgroup below @folder, and goes on into it if @visit returns true. */
void cgroup_walk(const char *folder, bool (*visit)(void *context, const char *folder, uint64_t id),
                 void *context);

/* Whether @path is @ancestor, or below it. The root is "" as an ancestor. */
bool cgroup_is_within(const char *path, const char *ancestor);

/* The path of the cgroup around that at @path, or NULL for the root. The caller frees it. */
char *cgroup_parent_path(const char *path);

/* The path of @tid's cgroup in the unified hierarchy, or NULL. The caller frees it. */
char *cgroup_read_path(pid_t tid);

/* Adds the processes in @folder and below it. */
void cgroup_list_processes(const char *folder, struct id_list *pids);
