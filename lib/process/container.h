/*
 * A container's cgroup gives only its id. Its names are in the files that its runtime keeps on the host,
 * which a process with the host's pids reaches through pid 1, wherever it runs itself.
 */
#pragma once

#include "lib/base/deadline.h"

enum {
    FULL_CONTAINER_ID_LENGTH = 64,
    CONTAINER_NAME_SIZE = 254 /* Kubernetes' limit, and a NUL. */
};

/* What does not apply, or was not found, is empty. They hold only letters, digits and "_.-". */
struct container_names {
    char namespace[CONTAINER_NAME_SIZE], pod[CONTAINER_NAME_SIZE], container[CONTAINER_NAME_SIZE];
};

/* Points to the last container's id in a cgroup's name or path, or is NULL. It does not end there. */
const char *container_id_in(const char *path);

/*
 * Names the outermost container that holds the cgroup at @path, which may be NULL. Any thread may call.
 * The files are read in a deadline call. Names are remembered for the whole process, and a search that
 * fails is repeated ever more rarely.
 */
struct container_names container_names_find(const char *path, int64_t timeout);

/* The same with no memory and no deadline, in the host whose root is @root_fd. */
struct container_names container_names_read(int root_fd, const char *path);
