/* Finds the threads of a target that is already running, and starts sampling them. */
#pragma once

#include "lib/collect/target.h"
#include "lib/process/process_table.h"
#include "lib/source/perf/source.h"

/* Adds the processes that -p names, with their descendants unless those are left out. */
void attach_list_processes(const struct target *target, struct id_list *pids);

size_t attach_count_threads(const struct target *target);

/* Opens events on each thread, including any that are born meanwhile. Counts descendants that refused. */
struct error *attach_threads(const struct target *target, struct perf_source *source, size_t *refused);

/* Follows what the other threads of -t's processes map. Returns false if some of it will go unseen. */
bool attach_watch_siblings(const struct target *target, struct perf_source *source);

/* Reads the target's processes from /proc. Do it once events flow, so that no change is missed. */
void attach_load_processes(const struct target *target, const char *cgroup_folder,
                           struct process_table *table);
