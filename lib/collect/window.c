#include "lib/collect/window.h"

#include <errno.h>

#include "lib/base/scope.h"
#include "lib/collect/finish.h"
#include "lib/process/root_file.h"

struct window *window_create(void)
{
    struct window *window = memory_allocate(1, sizeof(*window));
    profile_init(&window->profile);
    vector_resize(&window->modules, 1);
    return window;
}

void window_destroy(struct window *window)
{
    if (!window)
        return;
    vector_for_each (module, &window->modules)
        module_release(*module);
    vector_deinit(&window->modules);
    module_id_map_deinit(&window->module_ids);
    vector_deinit(&window->kernel_symbols);
    profile_deinit(&window->profile);
    free(window);
}

const struct profile *window_header(const struct window *window)
{
    return &window->profile;
}

size_t window_bytes(const struct window *window)
{
    return profile_memory(&window->profile);
}

module_id window_add_module(struct window *window, struct module *module)
{
    if (!module)
        return 0;
    module_id *id = module_id_map_put(&window->module_ids, module->serial);
    if (!*id) {
        /* Not interned: two files without build ids can have had the same path. */
        struct profile *profile = &window->profile;
        *id = (module_id)window->modules.count;
        vector_push(&window->modules, module_hold(module));
        vector_push(&profile->modules, (struct profile_module){
                                           profile_intern(profile, module->path),
                                           profile_intern(profile, build_id_format(&module->build_id).text)});
    }
    return *id;
}

void window_add_kernel_symbol(struct window *window, struct kernel_symbol symbol)
{
    symbol.name = profile_string(&window->profile, profile_intern(&window->profile, symbol.name));
    vector_push(&window->kernel_symbols, symbol);
}

static struct module_files lend_files(const struct module *module)
{
    struct module_files files = {.fd = -1, .root_fd = -1};
    enum module_trouble trouble =
        module ? module_check(module, DEADLINE_PATIENT, &(struct stat){0}) : MODULE_UNREADABLE;
    if (trouble == MODULE_UNREADABLE)
        return files;
    /* Even a file that cannot be read now says which names are its own. */
    files.fd = module->file.fd;
    files.root_fd = module->root_fd;
    files.find_in_root = root_file_find;
    files.error = trouble == MODULE_STALLED ? ETIMEDOUT : trouble == MODULE_NO_DESCRIPTORS ? EMFILE : 0;
    return files;
}

void window_resolve(const struct window *window, struct symbolizer *symbolizer, struct profile *profile)
{
    SCOPED_FREE struct module_files *files = memory_allocate(window->modules.count, sizeof(*files));
    for (size_t id = 0; id < window->modules.count; id++)
        files[id] = lend_files(window->modules.items[id]);
    struct unnamed_profile unnamed = {
        .profile = &window->profile,
        .files = files,
        .kernel_symbols = window->kernel_symbols.items,
        .kernel_symbol_count = window->kernel_symbols.count,
    };
    SCOPED(profile_deinit) struct profile named;
    profile_init(&named);
    symbolizer_name_profile(symbolizer, &unnamed, &named);
    profile_finish(&named, profile);
}
