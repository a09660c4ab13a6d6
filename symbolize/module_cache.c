#include "symbolize/module_cache.h"

#include <sys/resource.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"

enum {
    MEMORY_BUDGET = 16 << 20,
    /* For large tables while they are hot. Reading one again would cost more than all else in a window. */
    HOT_BUDGET = 256 << 20,
    LARGE_TABLE = 1 << 20,
    MAX_IDLE_MODULES = 192,
    MAX_MODULES = 1024,
    /* Each module holds up to four descriptors, and most hold one. */
    DESCRIPTORS_PER_MODULE = 8
};

#define MAX_IDLE_TIME (600 * SECOND)
/* Debug packages get installed while the daemon runs. */
#define SEARCH_INTERVAL (60 * SECOND)

void module_cache_start_over(struct module_cache *cache, struct cached_module *module)
{
    cached_module_forget_answers(module);
    cache->helper_has_stale |= module->is_in_helper;
    module->serial = ++cache->last_serial;
    module->problem = DEBUG_FINE;
    module->demangling_failed = module->lookup_failed = module->is_in_helper = false;
    module->failed_at = 0;
}

static void drop(struct module_cache *cache, struct cached_module *module)
{
    cache->helper_has_stale |= module->is_in_helper;
    cached_module_destroy(module);
}

static void drop_at(struct module_cache *cache, size_t position)
{
    drop(cache, cache->modules.items[position]);
    cache->modules.items[position] = cache->modules.items[--cache->modules.count];
}

static bool is_same_module(const struct module_key *left, const struct module_key *right)
{
    return left->file.inode == right->file.inode && left->file.device == right->file.device &&
           left->root_inode == right->root_inode && left->root_device == right->root_device &&
           left->is_kernel == right->is_kernel && build_id_equals(&left->build_id, &right->build_id) &&
           text_equals(left->path, right->path);
}

static bool is_current(const struct cached_module *module, const struct module_key *key)
{
    return file_version_equals(module->key.file, key->file) &&
           (!module->is_loaded ||
            file_version_equals(file_version_of(module->binary->separate.fd), module->separate_version));
}

static struct cached_module *find_module(struct module_cache *cache, const struct module_key *key)
{
    for (size_t i = 0; i < cache->modules.count; i++) {
        struct cached_module *module = cache->modules.items[i];
        if (!is_same_module(&module->key, key))
            continue;
        if (is_current(module, key))
            return module;
        drop_at(cache, i);
        break;
    }
    return NULL;
}

static size_t max_modules(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0 || files.rlim_cur / DESCRIPTORS_PER_MODULE >= MAX_MODULES)
        return MAX_MODULES;
    return files.rlim_cur / DESCRIPTORS_PER_MODULE + 1;
}

static bool is_large(const struct cached_module *module)
{
    return binary_memory(module->binary) >= LARGE_TABLE;
}

/* One profile may have more modules than fit. A small one is the cheapest to read again. */
static void make_room(struct module_cache *cache)
{
    for (size_t limit = max_modules(); cache->modules.count >= limit;) {
        struct cached_module **modules = cache->modules.items;
        size_t worst = 0;
        for (size_t i = 1; i < cache->modules.count; i++) {
            int order = COMPARE(is_large(modules[i]), is_large(modules[worst]));
            if (order ? order < 0 : modules[i]->last_used < modules[worst]->last_used)
                worst = i;
        }
        drop_at(cache, worst);
    }
}

struct cached_module *module_cache_get(struct module_cache *cache, const struct build_id *id, int fd,
                                       int error, struct debug_search *search)
{
    struct file_version root = file_version_of(search->root_fd);
    struct module_key key = {.file = file_version_of(fd),
                             .root_device = root.device,
                             .root_inode = root.inode,
                             .build_id = *id,
                             .path = (char *)search->path,
                             .is_kernel = search->is_kernel};
    /* A file that cannot be told from others is not read. */
    if (!key.file.device && !key.file.inode)
        fd = -1;
    struct cached_module *module = find_module(cache, &key);
    if (!module) {
        make_room(cache);
        module = cached_module_create(&key);
        vector_push(&cache->modules, module);
    }
    module->last_used = clock_monotonic();
    module->read_problem = debug_problem_from_errno(error);
    bool is_due = !module->is_loaded || module->search_problem ||
                  module->last_used - module->last_searched >= SEARCH_INTERVAL;
    if (is_due && !error) {
        module->last_searched = module->last_used;
        if (cached_module_load(module, fd, search))
            module_cache_start_over(cache, module);
    }
    search->checks_owner = true;
    search->owner = module->owner;
    return module;
}

static int compare_recent_first(const void *left, const void *right)
{
    return COMPARE((*(struct cached_module *const *)right)->last_used,
                   (*(struct cached_module *const *)left)->last_used);
}

/* Holding a deleted file keeps its disk space in use. */
static bool holds_deleted_file(const struct cached_module *module)
{
    return file_is_deleted(module->binary->file.fd) || file_is_deleted(module->binary->separate.fd) ||
           file_is_deleted(module->pin);
}

struct room {
    size_t ordinary, hot, modules;
};

/* Returns false if @module has to go. */
static bool find_room(const struct module_cache *cache, struct cached_module *module, int64_t now,
                      struct room *room)
{
    size_t tables = binary_memory(module->binary);
    int64_t idle = now - module->last_used;
    bool is_in_use = module->last_used >= cache->last_trimmed;
    if (is_large(module) && (is_in_use || idle < cache->hot_time) && tables <= room->hot) {
        room->hot -= tables;
        tables = 0;
    } else if (tables > room->ordinary ||
               (!is_in_use && (!room->modules || idle > MAX_IDLE_TIME || holds_deleted_file(module)))) {
        return false;
    }
    room->ordinary -= tables;
    room->modules -= room->modules > 0;
    /* Answers are cheaper to get again than sorted symbols are. */
    size_t answers = cached_module_answers_memory(module);
    if (answers > room->ordinary)
        cached_module_forget_answers(module);
    else
        room->ordinary -= answers;
    return true;
}

void module_cache_trim(struct module_cache *cache)
{
    vector_sort(&cache->modules, compare_recent_first);
    int64_t now = clock_monotonic();
    struct room room = {MEMORY_BUDGET, HOT_BUDGET, MAX_IDLE_MODULES};
    size_t kept = 0;
    vector_for_each (module, &cache->modules) {
        if (find_room(cache, *module, now, &room))
            cache->modules.items[kept++] = *module;
        else
            drop(cache, *module);
    }
    cache->modules.count = kept;
    cache->last_trimmed = clock_monotonic();
}

void module_cache_deinit(struct module_cache *cache)
{
    vector_for_each (module, &cache->modules)
        cached_module_destroy(*module);
    vector_deinit(&cache->modules);
}
