#include "lib/process/module_table.h"

#include <sys/resource.h>

#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/process/vdso.h"

#define IDLE_LIFETIME (30 * SECOND)
#define CHECK_INTERVAL (5 * SECOND)
#define EVICTION_INTERVAL (10 * MILLISECOND)

enum {
    MAX_IDLE_MODULES = 256,
    CHECKS_A_SECOND = 64,
};

static size_t files_of(const struct module *module)
{
    return (size_t)module_has_file(module) + (module->root_fd >= 0);
}

static bool is_idle(const struct module *module)
{
    return __atomic_load_n(&module->references, __ATOMIC_RELAXED) == 1;
}

/* Takes over the caller's reference. */
static struct module *add_module(struct module_table *table, struct module *module, int64_t checked_at)
{
    module->serial = ++table->last_serial;
    module->cache = &table->cache;
    table->open_files += files_of(module);
    *module_map_put(&table->modules, module->serial) = (struct module_slot){
        .module = module, .last_used = table->now, .checked_at = checked_at, .state = module->trouble};
    return module;
}

static void remove_module(struct module_table *table, uint64_t serial)
{
    struct module *module = module_map_get(&table->modules, serial)->module;
    table->open_files -= files_of(module);
    archive_ration_return(&table->archives, module);
    module_map_remove(&table->modules, serial);
    module->cache = NULL;
    module_release(module);
}

/* @detail is whatever else has to match. */
static uint64_t key_of(dev_t device, uint64_t inode, uint64_t detail)
{
    return hash_pair(hash_pair(device, inode), detail);
}

static void add_key(struct module_table *table, dev_t device, uint64_t inode, uint64_t detail,
                    const struct module *module)
{
    *module_key_map_put(&table->keys, key_of(device, inode, detail)) =
        (struct module_key){module->serial, device, inode};
}

static struct module_slot *lookup(struct module_table *table, dev_t device, uint64_t inode, uint64_t detail)
{
    const struct module_key *key = module_key_map_get(&table->keys, key_of(device, inode, detail));
    struct module_slot *slot = key && key->device == device && key->inode == inode
                                   ? module_map_get(&table->modules, key->serial)
                                   : NULL;
    if (slot)
        slot->last_used = table->now;
    return slot;
}

static void check(struct module_table *table, struct module_slot *slot, int64_t since)
{
    struct module *module = slot->module;
    if (slot->checked_at >= since || !module_has_file(module) || module->is_overwritten)
        return;
    struct stat status;
    slot->checked_at = clock_monotonic();
    slot->state = module_check(module, DEADLINE_BRIEF, &status);
    module->is_overwritten = slot->state == MODULE_UNREADABLE;
    if (slot->state != MODULE_FINE)
        return;
    slot->is_redated = memcmp(&status.st_mtim, &module->status.st_mtim, sizeof(status.st_mtim)) != 0;
    table->deletions += !status.st_nlink && !module->is_deleted;
    module->is_deleted = !status.st_nlink;
}

void module_table_check(struct module_table *table, const struct module *module, int64_t since)
{
    struct module_slot *slot = module_map_get(&table->modules, module->serial);
    if (slot)
        check(table, slot, since);
}

bool module_needs_repair(const struct module *module)
{
    return module && (module->is_overwritten || module->trouble > MODULE_UNREADABLE);
}

/* While a module holds its file, no other file can get that inode. So only a rewrite has to be ruled out. */
static struct module *if_unchanged(struct module_table *table, struct module_slot *slot,
                                   const struct module_request *request)
{
    if (!slot)
        return NULL;
    check(table, slot, request->time);
    return slot->state == MODULE_FINE && !slot->is_redated &&
                   !module_date_is_too_late(slot->module->status.st_mtim, &request->identity)
               ? slot->module
               : NULL;
}

static uint64_t hash_path(const char *path)
{
    return hash_bytes(path, module_path_length(path));
}

/* A server may number its files as it likes, so there the path has to match too. */
static uint64_t detail_of_file(enum file_medium medium, const char *path)
{
    return medium == MEDIUM_REMOTE ? hash_path(path) : 0;
}

static struct module *find_file(struct module_table *table, dev_t device, uint64_t inode,
                                const struct module_request *request)
{
    struct module_slot *slot = lookup(table, device, inode, 0);
    return if_unchanged(table, slot ? slot : lookup(table, device, inode, hash_path(request->path)), request);
}

static uint64_t detail_of_mapping(const struct module_request *request)
{
    return hash_pair(hash_path(request->path), request->identity.generation);
}

static struct module *find_known(struct module_table *table, const struct module_request *request)
{
    const struct file_identity *file = &request->identity;
    struct module *module = find_file(table, file->device, file->inode, request);
    return module ? module
                  : if_unchanged(table, lookup(table, file->device, file->inode, detail_of_mapping(request)),
                                 request);
}

/* The other half is for perf events, clients, history and debug files. */
static bool has_room(const struct module_table *table)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) != 0 || table->open_files < limit.rlim_cur / 2;
}

static bool make_room(struct module_table *table)
{
    if (has_room(table))
        return true;
    int64_t now = clock_monotonic();
    if (now - table->evicted_at < EVICTION_INTERVAL)
        return false;
    SCOPED_VECTOR(uint64_t) idle = {0};
    hash_map_for_each (entry, &table->modules)
        if (module_has_file(entry->value.module) && is_idle(entry->value.module))
            vector_push(&idle, entry->key);
    vector_for_each (serial, &idle)
        remove_module(table, *serial);
    table->evicted_at = idle.count ? 0 : now;
    return has_room(table);
}

static struct module *find_by_search(struct module_table *table, const struct module_request *request,
                                     enum module_trouble *trouble)
{
    struct stat status;
    int64_t now = clock_monotonic();
    *trouble = MODULE_NO_DESCRIPTORS;
    struct module_search *search = make_room(table) ? module_search_begin(request, &status, trouble) : NULL;
    if (!search && *trouble == MODULE_UNREADABLE)
        table->fleeting_at = now;
    if (!search)
        return NULL;
    struct module *module = find_file(table, status.st_dev, status.st_ino, request);
    if (module) {
        module_search_end(search);
    } else if ((module = module_search_load(search, trouble))) {
        add_module(table, module, now);
        if (module->root_fd >= 0)
            table->fleeting_at = now;
        add_key(table, status.st_dev, status.st_ino, detail_of_file(module->file.medium, module->path),
                module);
    }
    /* This spares the next mapping a search, and serves a process that has exited by then. */
    const struct file_identity *file = &request->identity;
    if (module && !module->file.has_subvolumes && file->device)
        add_key(table, file->device, file->inode, detail_of_mapping(request), module);
    return module;
}

/* It has a key of its own, so that the next mapping tries again. */
static struct module *find_substitute(struct module_table *table, const struct module_request *request,
                                      enum module_trouble trouble)
{
    const struct file_identity *file = &request->identity;
    uint64_t detail = hash_pair(detail_of_mapping(request), trouble);
    const struct module_slot *slot = lookup(table, file->device, file->inode, detail);
    if (slot)
        return slot->module;
    SCOPED_FREE char *path = memory_copy(request->path, module_path_length(request->path));
    struct module *module = module_create(0, path, -1, -1);
    module->identity = *file;
    module->trouble = trouble;
    add_key(table, file->device, file->inode, detail, add_module(table, module, 0));
    return module;
}

/* A process can rewrite its own vDSO, so a copy from one serves only those that have the same bytes. */
static struct module *find_vdso(struct module_table *table, const struct module_request *request)
{
    bool is_64_bit = request->start > UINT32_MAX;
    const char *name = is_64_bit ? "[vdso]" : "[vdso32]";
    SCOPED_FREE struct vdso_copy *copy =
        is_64_bit ? NULL : vdso_read(request->pid, request->tid, request->start, request->end);
    uint64_t key = copy ? hash_bytes(copy->bytes, copy->size) : hash_path(name);
    const struct module_slot *slot = lookup(table, 0, 0, key);
    if (slot)
        return slot->module;
    if (copy && !make_room(table))
        return find_substitute(table, request, MODULE_NO_DESCRIPTORS);
    int fd = is_64_bit ? vdso_open_own() : copy ? vdso_open(copy->bytes, copy->size) : -1;
    struct module *module = module_create(0, name, fd, -1);
    add_key(table, 0, 0, key, add_module(table, module, copy ? table->now : INT64_MAX));
    return module;
}

/* The search for a header is dear, so its failure is remembered too. A copy needs no checks for changes. */
static struct module *find_member(struct module_table *table, const struct module_request *request)
{
    const struct file_identity *file = &request->identity;
    uint64_t place = hash_pair(hash_pair(detail_of_mapping(request), request->offset), 'a');
    const struct module_slot *slot = lookup(table, file->device, file->inode, place);
    if (slot)
        return slot->module;
    struct stat status;
    enum module_trouble trouble;
    struct module_search *search = make_room(table) ? module_search_begin(request, &status, &trouble) : NULL;
    if (!search)
        return NULL;
    uint64_t version =
        hash_pair(hash_bytes(&status.st_ctim, sizeof(status.st_ctim)), hash_path(request->path));
    uint64_t detail = hash_pair(version, request->offset);
    if ((slot = lookup(table, status.st_dev, status.st_ino, detail))) {
        module_search_end(search);
        return slot->module;
    }
    struct module *module = archive_ration_load(&table->archives, search, request->offset, &trouble);
    if (module) {
        add_key(table, status.st_dev, status.st_ino, detail, add_module(table, module, INT64_MAX));
        return module;
    }
    module = find_substitute(table, request, trouble);
    if (trouble == MODULE_UNREADABLE)
        add_key(table, file->device, file->inode, place, module);
    return module;
}

struct module *module_table_find(struct module_table *table, const struct module_request *request)
{
    if (text_equals(request->path, "[vdso]"))
        return find_vdso(table, request);
    if (module_path_is_anonymous(request->path))
        return NULL;
    enum module_trouble trouble = MODULE_FINE;
    struct module *module = find_known(table, request);
    if (!module)
        module = find_by_search(table, request, &trouble);
    /* Some runtimes write code into a memfd, so that no mapping is both writable and executable. */
    if (!module && text_starts_with(request->path, "/memfd:"))
        return NULL;
    bool may_be_member = archive_may_have_member(module, trouble, request->offset);
    /* Held, since making room for the member may close idle files. */
    module_hold(module);
    struct module *member = may_be_member ? find_member(table, request) : NULL;
    module_release(module);
    return member ? member : module ? module : find_substitute(table, request, trouble);
}

static void forget_stale_keys(struct module_table *table)
{
    SCOPED_VECTOR(uint64_t) stale = {0};
    hash_map_for_each (entry, &table->keys)
        if (!module_map_get(&table->modules, entry->value.serial))
            vector_push(&stale, entry->key);
    vector_for_each (key, &stale)
        module_key_map_remove(&table->keys, *key);
}

void module_table_sweep(struct module_table *table, int64_t now)
{
    SCOPED_VECTOR(uint64_t) expired = {0};
    int64_t interval = CHECK_INTERVAL + (int64_t)(table->modules.count / CHECKS_A_SECOND) * SECOND / 2;
    size_t idle = 0, checks = 0;
    bool needs_repair = false;
    hash_map_for_each (entry, &table->modules) {
        struct module_slot *slot = &entry->value;
        const struct module *module = slot->module;
        if (module_has_file(module) && !module->is_overwritten && slot->checked_at < now - interval &&
            checks++ < 2 * (size_t)CHECKS_A_SECOND)
            check(table, slot, now - interval);
        if (!is_idle(module) || !slot->last_used) {
            slot->last_used = now;
            needs_repair |= module_needs_repair(module);
        } else if (module->is_deleted || module->is_overwritten || now - slot->last_used > IDLE_LIFETIME ||
                   ++idle > MAX_IDLE_MODULES) {
            vector_push(&expired, entry->key);
        }
    }
    vector_for_each (serial, &expired)
        remove_module(table, *serial);
    if (expired.count)
        forget_stale_keys(table);
    table->repairs += needs_repair;
    archive_ration_renew(&table->archives);
    if (now - table->trimmed_at > IDLE_LIFETIME) {
        read_cache_trim(&table->cache);
        table->trimmed_at = now;
    }
    table->now = now;
}

void module_table_deinit(struct module_table *table)
{
    hash_map_for_each (entry, &table->modules) {
        entry->value.module->cache = NULL;
        module_release(entry->value.module);
    }
    read_cache_deinit(&table->cache);
    module_map_deinit(&table->modules);
    module_key_map_deinit(&table->keys);
}
