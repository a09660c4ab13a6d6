#include "symbolize/module_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"

enum {
    MEMORY_BUDGET = 16 << 20,
    MAX_MODULES = 192 /* Each holds up to three files open. */
};

/* An open file keeps a deleted binary's disk space in use. */
#define MAX_IDLE_TIME (600 * SECOND)
/* Debug packages get installed while the daemon runs. */
#define SEARCH_INTERVAL (60 * SECOND)

/* Changes when the file is written to, or 0 without one. */
static uint64_t file_identity(int fd)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return 0;
    uint64_t fields[] = {status.st_dev, status.st_ino, (uint64_t)status.st_size,
                         (uint64_t)status.st_mtim.tv_sec, (uint64_t)status.st_mtim.tv_nsec};
    return hash_bytes(fields, sizeof(fields)) | 1;
}

static void free_answers(struct cached_module *module)
{
    string_table_deinit(&module->strings);
    vector_deinit(&module->frames);
    answer_map_deinit(&module->answers);
}

static void forget_answers(struct cached_module *module)
{
    free_answers(module);
    string_table_init(&module->strings);
}

void module_cache_start_over(struct module_cache *cache, struct cached_module *module)
{
    forget_answers(module);
    module->serial = ++cache->last_serial;
    module->problem = DEBUG_FINE;
    module->demangling_failed = module->lookup_failed = false;
    module->failed_at = 0;
}

static void destroy_module(struct cached_module *module)
{
    free_answers(module);
    binary_deinit(&module->binary);
    free(module->rejection);
    free(module);
}

static struct cached_module *create_module(struct module_cache *cache, const struct build_id *id, int fd)
{
    struct cached_module *module = memory_allocate(1, sizeof(*module));
    module->serial = ++cache->last_serial;
    string_table_init(&module->strings);
    binary_init(&module->binary, fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 3), id);
    if (id->size && !build_id_equals(id, &module->binary.build_id)) {
        binary_deinit(&module->binary);
        binary_init(&module->binary, -1, id);
    }
    module->file_identity = file_identity(module->binary.file.fd);
    return module;
}

/* A copy with the same build id may have more to offer: it may not be stripped. */
static bool is_better_copy(const struct cached_module *module, int fd)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || (uint64_t)status.st_size <= module->binary.file.file_size)
        return false;
    SCOPED(elf_image_deinit) struct elf_image image;
    return elf_image_init(&image, fd) && build_id_equals(&image.build_id, &module->binary.build_id);
}

static struct cached_module *find_module(struct module_cache *cache, const struct build_id *id, int fd)
{
    uint64_t identity = id->size ? 0 : file_identity(fd);
    /* Newest first, since an outdated module stays until the next trim. */
    for (size_t i = cache->modules.count; i--;) {
        struct cached_module *module = cache->modules.items[i];
        const struct binary *binary = &module->binary;
        if (id->size ? !build_id_equals(id, &binary->build_id)
                     : module->file_identity != identity || (!identity && binary->build_id.size))
            continue;
        bool is_current = file_identity(binary->file.fd) == module->file_identity &&
                          file_identity(binary->separate.fd) == module->separate_identity;
        return is_current && !is_better_copy(module, fd) ? module : NULL;
    }
    return NULL;
}

struct cached_module *module_cache_get(struct module_cache *cache, const struct build_id *id, int fd,
                                       struct debug_search *search)
{
    struct cached_module *module = find_module(cache, id, fd);
    if (!module) {
        module = create_module(cache, id, fd);
        vector_push(&cache->modules, module);
    }
    module->last_used = clock_monotonic();
    if (module->last_searched && module->last_used - module->last_searched < SEARCH_INTERVAL)
        return module;
    if (binary_find_debug_files(&module->binary, search))
        module_cache_start_over(cache, module);
    module->separate_identity = file_identity(module->binary.separate.fd);
    module->last_searched = module->last_used;
    free(module->rejection);
    module->rejection = TAKE(search->rejection);
    return module;
}

static size_t answers_memory(const struct cached_module *module)
{
    return string_table_memory(&module->strings) + module->frames.capacity * sizeof(struct source_frame) +
           module->answers.size * sizeof(struct answer_map_entry);
}

static int compare_recent_first(const void *left, const void *right)
{
    return COMPARE((*(struct cached_module *const *)right)->last_used,
                   (*(struct cached_module *const *)left)->last_used);
}

static int compare_serials(const void *left, const void *right)
{
    return COMPARE((*(struct cached_module *const *)left)->serial,
                   (*(struct cached_module *const *)right)->serial);
}

void module_cache_trim(struct module_cache *cache)
{
    vector_sort(&cache->modules, compare_recent_first);
    int64_t now = clock_monotonic();
    size_t kept = 0, left = MEMORY_BUDGET;
    for (size_t i = 0; i < cache->modules.count; i++) {
        struct cached_module *module = cache->modules.items[i];
        size_t tables = binary_memory(&module->binary);
        /* Answers are cheaper to get again than sorted symbols are. */
        if (tables + answers_memory(module) > left)
            forget_answers(module);
        size_t size = tables + answers_memory(module);
        if (kept == MAX_MODULES || size > left || now - module->last_used > MAX_IDLE_TIME) {
            destroy_module(module);
            continue;
        }
        left -= size;
        cache->modules.items[kept++] = module;
    }
    cache->modules.count = kept;
    vector_sort(&cache->modules, compare_serials);
}

void module_cache_deinit(struct module_cache *cache)
{
    vector_for_each (module, &cache->modules)
        destroy_module(*module);
    vector_deinit(&cache->modules);
}
