#include "lib/process/module.h"

#include "lib/base/scope.h"
#include "lib/elf/go_table.h"

struct module *module_create(uint64_t serial, const char *path, int fd, int root_fd)
{
    struct module *module = memory_allocate(1, sizeof(*module));
    *module = (struct module){
        .serial = serial, .path = string_copy(path), .fd = fd, .root_fd = root_fd, .references = 1};
    if (fd < 0 || fstat(fd, &module->status) != 0 || !elf_image_init(&module->image, fd)) {
        scope_close(&module->fd);
        scope_close(&module->root_fd);
    }
    module->build_id = module->image.build_id;
    module->is_go = module->fd >= 0 && go_table_is_expected(&module->image);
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
    scope_close(&module->fd);
    scope_close(&module->root_fd);
    free(module->path);
    free(module);
}

bool module_is_intact(const struct module *module)
{
    struct stat now;
    if (module->fd < 0 || fstat(module->fd, &now) != 0 || now.st_size != module->status.st_size)
        return false;
    if (memcmp(&now.st_mtim, &module->status.st_mtim, sizeof(now.st_mtim)) == 0 &&
        (!module->build_id.size || memcmp(&now.st_ctim, &module->status.st_ctim, sizeof(now.st_ctim)) == 0))
        return true;
    SCOPED(elf_image_deinit) struct elf_image image;
    return elf_image_init(&image, module->fd) && image.build_id.size &&
           build_id_equals(&image.build_id, &module->build_id);
}
