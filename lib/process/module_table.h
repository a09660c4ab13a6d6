/*
 * The module table finds the very file that a process mapped. Its path may be inside a
 * container, deleted, or by now another file, so each candidate has to prove what it is.
 *
 * One thread owns a table. A zeroed one is empty.
 */
#pragma once

#include "lib/base/hash_map.h"
#include "lib/process/module.h"

struct module_request {
    pid_t tid;      /* A thread that mapped it. It may have exited. */
    pid_t relative; /* A live process that is likely to share its root, or 0. */
    uint64_t start, end;
    const char *path;
    struct build_id build_id; /* At least one of these two. */
    uint64_t inode;
    int64_t mapped_at; /* On the wall clock. */
};

struct module_slot {
    struct module *module;
    int64_t last_used;
};

DEFINE_HASH_MAP(module_map, struct module_slot)
DEFINE_HASH_MAP(module_key_map, uint64_t)

struct module_table {
    struct module_map modules;
    struct module_key_map keys; /* By the version of a file, so that its build id is read only once. */
    uint64_t last_serial;
    int64_t now;
};

/* Returns NULL for anonymous memory. The module lasts until the next sweep, unless it is held. */
struct module *module_table_find(struct module_table *table, const struct module_request *request);

/* Closes files that nothing has used for a while, so that deleted ones give their disk space back. */
void module_table_sweep(struct module_table *table, int64_t now);

void module_table_deinit(struct module_table *table);
