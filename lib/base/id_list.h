/* Sorted sets of small numbers, such as CPUs and pids. A zeroed list is empty. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/vector.h"

struct id_list {
    int *items;
    size_t count, capacity;
};

/* Returns false if @id was there already. */
bool id_list_add(struct id_list *list, int id);
bool id_list_has(const struct id_list *list, int id);
void id_list_deinit(struct id_list *list);

/* Adds CPUs written as the kernel does: "0-3,8". */
struct error *id_list_parse_cpus(struct id_list *list, const char *text);

/* Whether @text is such a list, and holds @cpu. */
bool cpu_list_names(const char *text, long cpu);

/* Adds the CPUs in a state that sysfs lists, such as "online" or "present". */
struct error *id_list_read_cpus(struct id_list *list, const char *state);

/* Adds the entries of @directory whose names are numbers, as in /proc. */
void id_list_read_directory(struct id_list *list, const char *directory);
