/*
 * The module table has one module for each file that processes map, and keeps those that it holds
 * to half of the limit on open files. For a file that it cannot give, it makes a module that says why.
 *
 * One thread owns a table. A zeroed one is empty.
 */
#pragma once

#include "lib/base/hash_map.h"
#include "lib/process/archive_ration.h"
#include "lib/process/module_search.h"
#include "lib/process/read_cache.h"

struct module_slot {
    struct module *module;
    int64_t last_used, checked_at;
    enum module_trouble state; /* At that check. */
    bool is_redated;           /* It seems the same, but a new mapping has to open it anew to be sure. */
};

/* Keys are hashes of what users can choose, so an entry repeats the part that they cannot. */
struct module_key {
    uint64_t serial;
    dev_t device;
    uint64_t inode;
};

DEFINE_HASH_MAP(module_map, struct module_slot)
DEFINE_HASH_MAP(module_key_map, struct module_key)

struct module_table {
    struct module_map modules;  /* By serial. */
    struct module_key_map keys; /* By the ways in which stat and mappings name a file. */
    uint64_t last_serial;
    size_t open_files;
    struct archive_ration archives;
    struct read_cache cache;
    int64_t now, evicted_at, trimmed_at;
    /* When a file was last out of reach, or new in a container. Others may be there for only a moment. */
    int64_t fleeting_at;
    uint64_t deletions; /* Grows when a file that is in use turns out to be deleted. */
    uint64_t repairs;   /* Grows at each sweep while some module in use needs repair. */
};

/* Returns NULL for anonymous memory. The module lasts until the next call or sweep, unless it is held. */
struct module *module_table_find(struct module_table *table, const struct module_request *request);

/* Whether the file of @module was overwritten, or is out of reach for a cause that may have passed. */
bool module_needs_repair(const struct module *module);

/* Looks whether the file has changed, unless it has looked @since. */
void module_table_check(struct module_table *table, const struct module *module, int64_t since);

/* Closes files that nothing uses, and deleted ones at once, so that they give their disk space back. */
void module_table_sweep(struct module_table *table, int64_t now);

void module_table_deinit(struct module_table *table);
