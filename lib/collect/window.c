#include "lib/collect/window.h"

#include "lib/base/scope.h"
#include "lib/collect/finish.h"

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
    if (!module || module_check(module, DEADLINE_PATIENT, &(struct stat){0}) != MODULE_FINE)
        return files;
    files.root_fd = module->root_fd;
    if (held_file_is_open(&module->file))
        files.fd = module->file.fd;
    else
        held_file_open(&module->file, DEADLINE_PATIENT, &files.fd);
    return files;
}

static void take_back_files(const struct module *module, const struct module_files *files)
{
    if (module && !held_file_is_open(&module->file))
        deadline_close(module->file.resource, files->fd);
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
    for (size_t id = 0; id < window->modules.count; id++)
        take_back_files(window->modules.items[id], &files[id]);
    profile_finish(&named, profile);
}
