#include "lib/process/module_table.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/process/root_file.h"

#define DELETED_SUFFIX " (deleted)"
#define IDLE_LIFETIME (30 * SECOND)

enum {
    MAX_IDLE_MODULES = 256,
    MAX_FILE_VERSIONS = 16384,
};

static struct module *lookup(struct module_table *table, uint64_t key)
{
    struct module_slot *slot = module_map_get(&table->modules, key);
    if (!slot || (slot->module->fd >= 0 && !module_is_intact(slot->module)))
        return NULL;
    slot->last_used = table->now;
    return slot->module;
}

/* Takes over the caller's reference. */
static struct module *remember(struct module_table *table, uint64_t key, struct module *module)
{
    struct module_slot *slot = module_map_put(&table->modules, key);
    module_release(slot->module);
    *slot = (struct module_slot){module, table->now};
    return module;
}

static uint64_t build_key(const struct build_id *id)
{
    return hash_bytes(id->bytes, id->size);
}

static uint64_t file_key(const struct stat *status)
{
    return hash_pair(status->st_dev, status->st_ino);
}

/* Any write or replacement changes it, except within one tick of the file system's clock. */
static uint64_t version_key(const struct stat *status)
{
    return hash_pair(file_key(status), hash_pair(status->st_ctim.tv_sec, status->st_ctim.tv_nsec));
}

static void remember_version(struct module_table *table, const struct stat *status, uint64_t key)
{
    if (table->keys.count >= MAX_FILE_VERSIONS)
        module_key_map_deinit(&table->keys);
    if (status->st_ctim.tv_sec > 0 && status->st_ctim.tv_sec + 2 < clock_realtime() / SECOND)
        *module_key_map_put(&table->keys, version_key(status)) = key;
}

static uint64_t path_key(const char *path)
{
    return hash_bytes(path, strlen(path));
}

/* Every 64-bit process has the same vDSO as this one. */
static int copy_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); // NOLINT(*-int-to-ptr)
    SCOPED_FD int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (fd < 0 || file_write_all(fd, header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize))
        return -1;
    return take_fd(&fd);
}

static struct module *find_vdso(struct module_table *table, const struct module_request *request)
{
    bool is_64_bit = request->start > UINT32_MAX;
    const char *name = is_64_bit ? "[vdso]" : "[vdso32]";
    struct module *module = lookup(table, path_key(name));
    return module ? module
                  : remember(table, path_key(name),
                             module_create(++table->last_serial, name, is_64_bit ? copy_vdso() : -1, -1));
}

static PRINTF_LIKE(1) int open_handle(const char *format, ...)
{
    char path[96];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);
    return open(path, O_PATH | O_CLOEXEC);
}

static int copy_if_foreign_root(int root_fd)
{
    struct stat theirs, ours;
    if (root_fd < 0 || fstat(root_fd, &theirs) != 0 || stat("/", &ours) != 0 ||
        file_key(&theirs) == file_key(&ours))
        return -1;
    return fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
}

struct search {
    struct module_table *table;
    const struct module_request *request;
    const char *path;
};

/* Device numbers prove nothing: on overlayfs and btrfs, stat and the mapping disagree about them. */
static bool could_be_mapped_file(const struct search *search, const char *link, const struct stat *status)
{
    const struct module_request *request = search->request;
    if (request->build_id.size)
        return true;
    /* A new file often gets the inode of one just deleted. A date in the future says nothing. */
    int64_t written_at = status->st_mtim.tv_sec * SECOND + status->st_mtim.tv_nsec;
    if (written_at > request->mapped_at && written_at <= clock_realtime())
        return false;
    if (status->st_ino == request->inode)
        return true;
    char mapped[PATH_MAX];
    ssize_t length = link ? readlink(link, mapped, sizeof(mapped) - 1) : -1;
    return length > 0 && (size_t)length == strlen(request->path) &&
           memcmp(mapped, request->path, length) == 0;
}

/* Closes @handle. Only a regular file is ever opened for reading: a FIFO would block, and a device act. */
static struct module *try_candidate(const struct search *search, int handle, int root_fd, const char *link)
{
    SCOPED_FD int owned = handle;
    const struct build_id *wanted = &search->request->build_id;
    struct module_table *table = search->table;
    struct stat status;
    if (owned < 0 || fstat(owned, &status) != 0 || !S_ISREG(status.st_mode) ||
        !could_be_mapped_file(search, link, &status))
        return NULL;
    const uint64_t *known = module_key_map_get(&table->keys, version_key(&status));
    struct module *module = wanted->size ? NULL : lookup(table, known ? *known : file_key(&status));
    if (module)
        return module;

    module = module_create(++table->last_serial, search->path, root_file_reopen(owned),
                           copy_if_foreign_root(root_fd));
    if (module->fd < 0 || (wanted->size && !build_id_equals(wanted, &module->build_id))) {
        module_release(module);
        return NULL;
    }
    uint64_t key = module->build_id.size ? build_key(&module->build_id) : file_key(&status);
    remember_version(table, &status, key);
    struct module *shared = lookup(table, key);
    if (!shared)
        return remember(table, key, module);
    module_release(module);
    return shared;
}

static struct module *try_root(const struct search *search, int root_fd)
{
    return root_fd < 0 ? NULL : try_candidate(search, root_file_find(root_fd, search->path), root_fd, NULL);
}

static struct module *open_module(const struct search *search)
{
    const struct module_request *request = search->request;
    SCOPED_FD int root_fd = root_file_open_root(request->tid);
    char link[96];
    snprintf(link, sizeof(link), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, request->tid, request->start,
             request->end);

    /* map_files always leads to the running file, but takes privilege. exe does as much for the program. */
    struct module *module = try_candidate(search, open_handle("%s", link), root_fd, link);
    if (!module)
        module = try_root(search, root_fd);
    if (!module)
        module = try_candidate(search, open_handle("/proc/%d/exe", request->tid), root_fd, NULL);
    if (!module && request->relative) {
        SCOPED_FD int relative_root_fd = root_file_open_root(request->relative);
        module = try_root(search, relative_root_fd);
    }
    if (!module) {
        SCOPED_FD int own_root_fd = open_handle("/");
        module = try_root(search, own_root_fd);
    }
    return module;
}

static bool is_anonymous(const char *path)
{
    return path[0] != '/' || text_starts_with(path, "/dev/zero") ||
           text_starts_with(path, "/anon_hugepage") || text_starts_with(path, "/SYSV");
}

struct module *module_table_find(struct module_table *table, const struct module_request *request)
{
    if (text_equals(request->path, "[vdso]"))
        return find_vdso(table, request);
    if (is_anonymous(request->path))
        return NULL;
    struct module *module = request->build_id.size ? lookup(table, build_key(&request->build_id)) : NULL;
    if (module)
        return module;

    size_t suffix = text_ends_with(request->path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0;
    SCOPED_FREE char *path = memory_copy(request->path, strlen(request->path) - suffix);
    module = open_module(&(struct search){table, request, path});
    if (module)
        return module;

    /* Some runtimes write code into a memfd, so that no mapping is both writable and executable. */
    if (!request->build_id.size && text_starts_with(path, "/memfd:"))
        return NULL;

    /* This stands in for the file, under a key of its own so that the next mapping tries again. */
    uint64_t key = hash_pair(path_key(path), build_key(&request->build_id) + request->inode);
    module = lookup(table, key);
    if (!module) {
        module = remember(table, key, module_create(++table->last_serial, path, -1, -1));
        module->build_id = request->build_id;
    }
    return module;
}

static bool is_idle(const struct module *module)
{
    return __atomic_load_n(&module->references, __ATOMIC_RELAXED) == 1;
}

void module_table_sweep(struct module_table *table, int64_t now)
{
    SCOPED_VECTOR(uint64_t) expired = {0};
    size_t idle = 0;
    hash_map_for_each (entry, &table->modules) {
        if (!is_idle(entry->value.module) || !entry->value.last_used)
            entry->value.last_used = now;
        else if (now - entry->value.last_used > IDLE_LIFETIME || ++idle > MAX_IDLE_MODULES)
            vector_push(&expired, entry->key);
    }
    vector_for_each (key, &expired) {
        module_release(module_map_get(&table->modules, *key)->module);
        module_map_remove(&table->modules, *key);
    }
    table->now = now;
}

void module_table_deinit(struct module_table *table)
{
    hash_map_for_each (entry, &table->modules)
        module_release(entry->value.module);
    module_map_deinit(&table->modules);
    module_key_map_deinit(&table->keys);
}
