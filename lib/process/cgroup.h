/*
 * Samples name their cgroup by id, which is the inode of its folder. The cgroup table turns
 * ids into paths, and a path says which unit, container and pod it belongs to.
 *
 * One thread owns a table.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"
#include "lib/base/hash_map.h"
#include "lib/base/id_list.h"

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

DEFINE_HASH_MAP(cgroup_map, struct cgroup)

struct cgroup_table {
    char *mount; /* Of the hierarchy that perf events use, or NULL. */
    struct cgroup_map cgroups;
    int64_t scanned_at;
};

/* Without @live, it knows only what it is told. */
void cgroup_table_init(struct cgroup_table *table, bool live);
void cgroup_table_deinit(struct cgroup_table *table);
void cgroup_table_add(struct cgroup_table *table, uint64_t id, const char *path);

/* Returns NULL if it cannot be found. @tid was in it. The pointer lasts until the next call. */
const struct cgroup *cgroup_table_find(struct cgroup_table *table, uint64_t id, pid_t tid);

/* Where the hierarchy that perf events use is mounted, or NULL. The caller frees it. */
char *cgroup_find_mount(void);

/* A controller belongs to the unified hierarchy, unless a version 1 mount has taken it. */
struct cgroup_controller {
    const char *name; /* Such as "cpu". Not owned. */
    char *mount;      /* Or NULL. */
    bool is_version1;
};

void cgroup_controller_init(struct cgroup_controller *controller, const char *name);
void cgroup_controller_deinit(struct cgroup_controller *controller);

/* Finds a path for @controller in @membership, which is a /proc/PID/cgroup. The caller frees it, or NULL. */
char *cgroup_controller_path(const struct cgroup_controller *controller, const char *membership);

/* Reads a small @file of the cgroup at @path, as file_read_all() does. */
char *cgroup_controller_read(const struct cgroup_controller *controller, const char *path, const char *file);

/* The inode of that cgroup, which tells it from an earlier one at its path. 0 if there is none. */
uint64_t cgroup_controller_id(const struct cgroup_controller *controller, const char *path);

/* Visits the folder of each cgroup below @folder, and goes on into it if @visit returns true. */
void cgroup_walk(const char *folder, bool (*visit)(void *context, const char *folder, uint64_t id),
                 void *context);

/* The path of the cgroup around that at @path, or NULL for the root. The caller frees it. */
char *cgroup_parent_path(const char *path);

/* The path of @tid's cgroup in the unified hierarchy, or NULL. The caller frees it. */
char *cgroup_read_path(pid_t tid);

/* Adds the processes in @folder and below it. */
void cgroup_list_processes(const char *folder, struct id_list *pids);

enum cgroup_selector {
    CGROUP_BY_PATH,
    CGROUP_BY_UNIT,
    CGROUP_BY_CONTAINER
};

/* Finds the folder of the cgroup that a user named. The caller frees it. */
struct error *cgroup_locate(enum cgroup_selector selector, const char *name, char **folder);
