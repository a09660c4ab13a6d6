/*
 * An enclosure is the narrowest cgroup that holds some processes. Events on it see them however briefly they
 * live, and disturb less of the host than events on whole CPUs. A zeroed enclosure is the whole host.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/id_list.h"

struct enclosure {
    char *path;       /* As /proc/PID/cgroup gives it, or NULL for the whole host. */
    char *folder;     /* The same, where it is mounted. */
    char *own_folder; /* Of a cgroup that was made for a command, or NULL. */
};

void enclosure_find(struct enclosure *enclosure, const struct id_list *pids);

/*
 * Gives a command that this process started a cgroup of its own, if it is in the root one. Anywhere else that
 * would hide its limits from the runtimes that read them.
 */
void enclosure_make_for_command(struct enclosure *enclosure, pid_t command);

/* Whether @pid is running outside it. */
bool enclosure_lacks(const struct enclosure *enclosure, pid_t pid);

/* Returns what is left of a command to the root cgroup. */
void enclosure_deinit(struct enclosure *enclosure);
