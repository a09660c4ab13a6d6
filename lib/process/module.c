#include "lib/process/module.h"

#include <errno.h>

#include "lib/base/hash.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/process/read_cache.h"

enum {
    FINGERPRINT_BYTES = 8192
};

static bool read_image(void *context, void *bytes, size_t size, uint64_t offset)
{
    struct module *module = context;
    if (!size)
        return true;
    int error = module->cache
                    ? read_cache_read(module->cache, &module->file, module->serial, bytes, size, offset)
                    : held_file_read(&module->file, DEADLINE_BRIEF, bytes, size, offset);
    if (error && error != ENODATA) {
        module->failed_reads++;
        module->read_trouble = module_trouble_from(error);
    }
    return !error;
}

static int take_fingerprint(const struct held_file *file, int64_t timeout, uint64_t file_size, uint64_t *hash)
{
    char ends[2 * FINGERPRINT_BYTES];
    size_t size = file_size < FINGERPRINT_BYTES ? file_size : FINGERPRINT_BYTES;
    int error = held_file_read(file, timeout, ends, size, 0);
    if (!error)
        error = held_file_read(file, timeout, ends + size, size, file_size - size);
    *hash = error ? 0 : hash_bytes(ends, 2 * size);
    return error;
}

static bool read_file(struct module *module, int fd)
{
    uint64_t resource = deadline_file_system_of(fd);
    if (!deadline_step(resource) || fstat(fd, &module->status) != 0 || !elf_image_init(&module->image, fd) ||
        !deadline_step(resource))
        return false;
    struct held_file direct = {.fd = fd, .medium = MEDIUM_MEMORY};
    return !take_fingerprint(&direct, 0, (uint64_t)module->status.st_size, &module->fingerprint) &&
           deadline_step(resource);
}

struct module *module_create(uint64_t serial, const char *path, int fd, int root_fd)
{
    struct module *module = memory_allocate(1, sizeof(*module));
    *module = (struct module){.serial = serial, .path = string_copy(path), .references = 1};
    if (fd >= 0 && !read_file(module, fd))
        scope_close(&fd);
    module->file = held_file_adopt(fd);
    if (module_has_file(module)) {
        module->build_id = module->image.build_id;
        module->image.fd = -1;
        module->image.reader = (struct elf_reader){read_image, module};
    } else {
        module->trouble = MODULE_UNREADABLE;
        elf_image_deinit(&module->image);
        scope_close(&root_fd);
    }
    module->root_fd = root_fd;
    module->root_resource = root_fd < 0 ? 0 : deadline_file_system_of(root_fd);
    return module;
}

struct module *module_hold(struct module *module)
{
    if (module)
        __atomic_add_fetch(&module->references, 1, __ATOMIC_RELAXED);
    return module;
}

void module_release(struct module *module)
{
    if (!module || __atomic_sub_fetch(&module->references, 1, __ATOMIC_ACQ_REL))
        return;
    elf_image_deinit(&module->image);
    held_file_close(&module->file);
    deadline_close(module->root_resource, module->root_fd);
    free(module->path);
    free(module);
}

bool module_has_inode(const struct module *module, dev_t device, uint64_t inode)
{
    return (module->identity.inode == inode || module->status.st_ino == inode) &&
           (module->identity.device == device || module->status.st_dev == device);
}

bool module_path_is_anonymous(const char *path)
{
    return path[0] != '/' || text_starts_with(path, "/dev/zero") ||
           text_starts_with(path, "/anon_hugepage") || text_starts_with(path, "/SYSV");
}

enum module_trouble module_trouble_from(int error)
{
    if (error == EMFILE || error == ENFILE)
        return MODULE_NO_DESCRIPTORS;
    /* A soft mount gives up with EIO. */
    if (error == ETIMEDOUT || error == EIO)
        return MODULE_STALLED;
    return error ? MODULE_UNREADABLE : MODULE_FINE;
}

enum module_trouble module_check(const struct module *module, int64_t timeout, struct stat *now)
{
    if (!module_has_file(module))
        return module->trouble;
    int error = held_file_stat(&module->file, timeout, now);
    if (error)
        return module_trouble_from(error);
    bool same_date = memcmp(&now->st_mtim, &module->status.st_mtim, sizeof(now->st_mtim)) == 0;
    if (now->st_size != module->status.st_size || (!same_date && !module->build_id.size))
        return MODULE_UNREADABLE;
    if (same_date && memcmp(&now->st_ctim, &module->status.st_ctim, sizeof(now->st_ctim)) == 0)
        return MODULE_FINE;
    /* It may only have been touched, renamed or deleted. */
    uint64_t fingerprint;
    error = take_fingerprint(&module->file, timeout, (uint64_t)now->st_size, &fingerprint);
    return error || fingerprint == module->fingerprint ? module_trouble_from(error) : MODULE_UNREADABLE;
}

bool module_is_intact(const struct module *module)
{
    return module_check(module, DEADLINE_BRIEF, &(struct stat){0}) == MODULE_FINE;
}
