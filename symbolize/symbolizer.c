#include "symbolize/symbolizer.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "symbolize/kernel_frames.h"
#include "symbolize/kernel_lookup.h"

#define DEFAULT_TIME_LIMIT (20 * SECOND)
#define DEFAULT_HOT_TIME (60 * SECOND)

struct symbolizer {
    struct resolver resolver;
    struct kernel_frames kernel;
    bool may_ask_kernel;
};

/* A frame that needs a name. */
struct wanted_frame {
    module_id module;
    frame_id frame;
    uint64_t address;
};

const struct option_spec symbolizer_option_specs[] = {
    {"debug-dir", 0, "DIR", "Look for debug files in DIR before /usr/lib/debug. Repeatable",
     option_add_string, offsetof(struct symbolizer_options, debug_directories)},
    {"vmlinux", 0, "FILE", "Take the kernel's lines and inlined frames from FILE", option_set_string,
     offsetof(struct symbolizer_options, vmlinux)},
    {0},
};

struct error *symbolizer_check_options(const struct symbolizer_options *options)
{
    vector_for_each (directory, &options->debug_directories) {
        struct stat status;
        int failure = stat(*directory, &status) < 0 ? errno : 0;
        if (failure || !S_ISDIR(status.st_mode))
            return error_remedy(
                error_from_errno(failure ? failure : ENOTDIR, "cannot use --debug-dir %s", *directory),
                "Name a folder that holds debug files, or a .build-id tree of them.");
    }
    if (!options->vmlinux)
        return NULL;
    SCOPED_FD int fd = open_regular_file(options->vmlinux);
    if (fd < 0)
        return error_from_errno(errno, "cannot read --vmlinux %s", options->vmlinux);
    SCOPED(elf_sections_deinit) struct elf_sections file;
    if (!elf_sections_init(&file, fd))
        return error_remedy(error_create("cannot use --vmlinux %s: it is not an ELF file", options->vmlinux),
                            "Name the uncompressed vmlinux from the kernel's debug package, not vmlinuz.");
    return NULL;
}

struct error *symbolizer_create(const struct symbolizer_options *options, struct symbolizer **result)
{
    TRY(symbolizer_check_options(options));
    struct symbolizer *symbolizer = memory_allocate(1, sizeof(*symbolizer));
    vector_for_each (directory, &options->debug_directories)
        vector_push(&symbolizer->resolver.places.directories, string_copy(*directory));
    symbolizer->resolver.time_limit =
        options->helper_time_limit ? options->helper_time_limit : DEFAULT_TIME_LIMIT;
    symbolizer->resolver.cache.hot_time = options->hot_time ? options->hot_time : DEFAULT_HOT_TIME;
    kernel_frames_init(&symbolizer->kernel,
                       options->kallsyms_path ? options->kallsyms_path : "/proc/kallsyms", options->vmlinux);
    symbolizer->may_ask_kernel = options->is_used_once && !options->kallsyms_path;
    *result = symbolizer;
    return NULL;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    struct resolver *resolver = &symbolizer->resolver;
    helper_stop(&resolver->helper);
    module_cache_deinit(&resolver->cache);
    debug_places_deinit(&resolver->places);
    kernel_frames_deinit(&symbolizer->kernel);
    free(symbolizer);
}

static uint32_t explain_nameless(struct naming *naming, const struct cached_module *module, const char *path)
{
    const struct binary *binary = module->binary;
    enum debug_problem problem = module->read_problem ? module->read_problem : module->search_problem;
    if (!problem && binary->file.fd < 0 && !binary->has_full_symbols)
        problem = DEBUG_UNREADABLE;
    if (problem) {
        struct problem_text text = debug_problem_text(problem);
        return naming_add_reason(naming, path, text.cause, text.remedy);
    }
    const char *cause = "it is stripped";
    const char *remedy =
        "Install its debug package (-dbgsym or -dbg), or use --debug-dir or DEBUGINFOD_URLS.";
    if (binary->has_full_symbols) {
        cause = "no symbol covers the address";
        remedy = "Link it without discarding local symbols, and give assembly functions a .type and a .size.";
    } else if (!binary->file.headers.count) {
        cause = "its section table is missing or damaged";
        remedy = "Put an intact copy of that build in a folder and name it with --debug-dir.";
    }
    return naming_add_reason(naming, path, cause, remedy);
}

static void name_module_frames(struct resolver *resolver, struct naming *naming,
                               const struct module_files *files, const struct wanted_frame *wanted,
                               size_t count)
{
    const struct profile *from = naming->copier.from;
    const struct profile_module *identity = &from->modules.items[wanted->module];
    const char *path = profile_string(from, identity->path);
    struct build_id id = build_id_parse(profile_string(from, identity->build_id));
    SCOPED(debug_search_deinit)
    struct debug_search search = {.places = &resolver->places,
                                  .root_fd = files->root_fd,
                                  .find_in_root = files->find_in_root,
                                  .path = path};
    struct cached_module *module = module_cache_get(&resolver->cache, &id, files->fd, files->error, &search);

    SCOPED_FREE uint64_t *addresses = memory_allocate(count, sizeof(*addresses));
    for (size_t i = 0; i < count; i++)
        addresses[i] = wanted[i].address;
    resolve_addresses(resolver, module, &search, addresses, count);
    naming_note_problems(naming, module, path);

    uint32_t reason = explain_nameless(naming, module, path);
    module_id named_module = profile_copy_module(&naming->copier, wanted->module);
    for (size_t i = 0; i < count; i++) {
        const struct answer *answer = answer_map_get(&module->answers, addresses[i]);
        struct frame frame = {.address = addresses[i], .module = named_module, .kind = FRAME_USER};
        if (!answer || !module->frames.items[answer->first].name) {
            SCOPED_FREE char *name =
                string_format("%s+0x%" PRIx64, path_basename(path), answer ? answer->start : addresses[i]);
            frame.name = profile_intern(naming->copier.to, name);
            frame.flags = FRAME_NAMELESS;
            naming->chains[wanted[i].frame].reason = reason;
        }
        if (answer)
            naming_append_answer(naming, wanted[i].frame, frame, module, answer);
        else
            naming_append(naming, wanted[i].frame, &frame);
    }
}

static bool is_announced(const struct unnamed_profile *unnamed, uint64_t address)
{
    for (size_t i = 0; i < unnamed->kernel_symbol_count; i++)
        if (address - unnamed->kernel_symbols[i].address < unnamed->kernel_symbols[i].size)
            return true;
    return false;
}

/* Returns false if kallsyms has to be read after all. */
static bool ask_kernel(struct symbolizer *symbolizer, const struct unnamed_profile *unnamed,
                       const frame_id *frames, size_t count)
{
    struct kernel_lookup *lookup = symbolizer->may_ask_kernel ? kernel_lookup_create() : NULL;
    symbolizer->may_ask_kernel = false;
    bool knows_all = lookup != NULL;
    for (size_t i = 0; i < count && knows_all; i++) {
        uint64_t address = unnamed->profile->frames.items[frames[i]].address;
        struct kernel_place place;
        if (kernel_lookup_find(lookup, address, &place))
            kallsyms_add_excerpt(&symbolizer->kernel.kallsyms, place);
        else
            knows_all = is_announced(unnamed, address);
    }
    kernel_lookup_destroy(lookup);
    return knows_all;
}

static int compare_wanted(const void *left, const void *right)
{
    const struct wanted_frame *first = left, *second = right;
    int order = COMPARE(first->module, second->module);
    return order ? order : COMPARE(first->address, second->address);
}

void symbolizer_name_frames(struct symbolizer *symbolizer, const struct unnamed_profile *unnamed,
                            struct naming *naming)
{
    const struct profile *from = unnamed->profile;
    uint32_t no_file = naming_add_reason(
        naming, FRAME_NAME_UNKNOWN, "the code belongs to no file",
        "If it is JIT code, have its runtime list it: node --perf-basic-prof, or python -X perf.");
    SCOPED_VECTOR(struct wanted_frame) user = {0};
    SCOPED_VECTOR(frame_id) kernel = {0};
    for (frame_id id = 1; id < from->frames.count; id++) {
        const struct frame *frame = &from->frames.items[id];
        if (frame->name)
            continue;
        if (frame->kind == FRAME_KERNEL)
            vector_push(&kernel, id);
        else if (frame->kind == FRAME_USER && frame->module)
            vector_push(&user, (struct wanted_frame){frame->module, id, frame->address});
        else
            naming_append_unknown(naming, id, profile_copy_module(&naming->copier, frame->module), no_file);
    }

    if (kernel.count && !ask_kernel(symbolizer, unnamed, kernel.items, kernel.count))
        kernel_frames_refresh(&symbolizer->kernel);
    for (size_t i = 0; i < unnamed->kernel_symbol_count; i++) {
        const struct kernel_symbol *symbol = &unnamed->kernel_symbols[i];
        kallsyms_announce(&symbolizer->kernel.kallsyms, symbol->address, symbol->size, symbol->name);
    }
    kernel_frames_name(&symbolizer->kernel, &symbolizer->resolver, naming, kernel.items, kernel.count);

    vector_sort(&user, compare_wanted);
    for (size_t first = 0, end = 0; first < user.count; first = end) {
        module_id module = user.items[first].module;
        while (end < user.count && user.items[end].module == module)
            end++;
        name_module_frames(&symbolizer->resolver, naming, &unnamed->files[module], user.items + first,
                           end - first);
    }
    resolver_trim(&symbolizer->resolver);
}

void symbolizer_name_profile(struct symbolizer *symbolizer, const struct unnamed_profile *unnamed,
                             struct profile *named)
{
    profile_merge_header(named, unnamed->profile);
    SCOPED(naming_deinit) struct naming naming;
    naming_init(&naming, unnamed->profile, named);
    symbolizer_name_frames(symbolizer, unnamed, &naming);
    naming_finish(&naming);
}
