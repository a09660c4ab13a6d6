#include "symbolize/kernel_frames.h"

#include <errno.h>

#include "lib/base/deadline.h"
#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"

enum {
    MAX_NOTE_BYTES = 1 << 16,
    MAX_ANCHORS = 1 << 15
};

struct placed_frame {
    frame_id frame;
    uint64_t address;
    struct kernel_place place;
};

void kernel_frames_init(struct kernel_frames *kernel, const char *kallsyms_path, const char *vmlinux_path)
{
    *kernel = (struct kernel_frames){.vmlinux_path = vmlinux_path ? string_copy(vmlinux_path) : NULL,
                                     .vmlinux_fd = vmlinux_path ? open_regular_file(vmlinux_path) : -1};
    kallsyms_init(&kernel->kallsyms, kallsyms_path);
}

void kernel_frames_deinit(struct kernel_frames *kernel)
{
    kallsyms_deinit(&kernel->kallsyms);
    address_map_deinit(&kernel->anchors);
    scope_close(&kernel->vmlinux_fd);
    free(kernel->vmlinux_path);
}

void kernel_frames_refresh(struct kernel_frames *kernel)
{
    if (kallsyms_refresh(&kernel->kallsyms) || kernel->anchors.count > MAX_ANCHORS)
        address_map_deinit(&kernel->anchors);
}

static bool is_core(const char *module)
{
    return text_equals(module, KERNEL_MODULE_NAME);
}

static struct build_id read_build_id(const struct kernel_frames *kernel, const char *module)
{
    const char *kallsyms = kernel->kallsyms.path;
    int folder = (int)(path_basename(kallsyms) - kallsyms);
    SCOPED_FREE char *path = is_core(module)
                                 ? string_format("%.*s../sys/kernel/notes", folder, kallsyms)
                                 : string_format("%.*s../sys/module/%.*s/notes/.note.gnu.build-id", folder,
                                                 kallsyms, (int)strlen(module) - 2, module + 1);
    size_t size = 0;
    SCOPED_FREE char *notes = file_read_all(path, MAX_NOTE_BYTES, &size);
    return build_id_from_notes(notes, notes ? size : 0);
}

/* Frames whose addresses in the file are looked for, within a deadline call. */
struct placing {
    uint64_t address;  /* At run time. */
    uint64_t offset;   /* Into its function. */
    char *anchor_name; /* The kernel is moved as a whole, and a module section by section. */
    uint64_t origin;   /* Of that symbol, at run time. */
    uint64_t anchor;   /* Of that symbol, in the file. */
    bool knows_anchor;
    uint64_t result;
};

struct placings {
    VECTOR(struct placing) list;
};

static void destroy_placings(void *context)
{
    struct placings *placings = context;
    vector_for_each (placing, &placings->list)
        free(placing->anchor_name);
    vector_deinit(&placings->list);
    free(placings);
}

static void read_placings(struct binary *binary, void *context)
{
    struct placings *placings = context;
    const struct placing *previous = NULL;
    vector_for_each (placing, &placings->list) {
        deadline_extend();
        if (previous && previous->origin == placing->origin)
            placing->anchor = previous->anchor;
        else if (!placing->knows_anchor && !binary_address_of(binary, placing->anchor_name, &placing->anchor))
            placing->anchor = 0;
        previous = placing;
        if (!placing->anchor || !placing->origin)
            continue;
        /* Where no build id could be checked, this keeps another kernel's file from being believed. */
        SCOPED_FREE char *name = NULL;
        uint64_t address = placing->address - placing->origin + placing->anchor;
        const struct symbol_entry *symbol = symbol_table_find(binary_symbols(binary), address, &name);
        placing->result = symbol && address - symbol->start == placing->offset ? address : 0;
    }
}

static uint64_t symbol_key(const struct cached_module *module, uint64_t address)
{
    return hash_pair(~module->serial, address);
}

static uint64_t frame_key(const struct cached_module *module, uint64_t address)
{
    return hash_pair(module->serial, address);
}

static void place_in_file(struct kernel_frames *kernel, struct cached_module *module,
                          const struct placed_frame *frames, size_t count)
{
    struct placings *placings = memory_allocate(1, sizeof(*placings));
    for (const struct placed_frame *frame = frames; frame < frames + count; frame++) {
        if (address_map_get(&kernel->anchors, frame_key(module, frame->address)))
            continue;
        bool is_whole = is_core(frame->place.module);
        uint64_t origin = is_whole ? kallsyms_text_start(&kernel->kallsyms) : frame->place.start;
        const uint64_t *anchor = address_map_get(&kernel->anchors, symbol_key(module, origin));
        vector_push(&placings->list,
                    (struct placing){.address = frame->address,
                                     .offset = frame->address - frame->place.start,
                                     .anchor_name = string_copy(is_whole ? "_stext" : frame->place.name),
                                     .origin = origin,
                                     .anchor = anchor ? *anchor : 0,
                                     .knows_anchor = anchor != NULL});
    }
    if (placings->list.count && !cached_module_read(module, read_placings, destroy_placings, placings))
        return;
    vector_for_each (placing, &placings->list) {
        *address_map_put(&kernel->anchors, symbol_key(module, placing->origin)) = placing->anchor;
        *address_map_put(&kernel->anchors, frame_key(module, placing->address)) = placing->result;
    }
    destroy_placings(placings);
}

static void note_unused_vmlinux(const struct kernel_frames *kernel, const struct cached_module *module,
                                struct profile *profile)
{
    if (!kernel->vmlinux_path || module->read_problem ||
        (module->binary->file.fd >= 0 && binary_dwarf_file(module->binary)))
        return;
    profile_add_note(profile, QUALITY_SAMPLES, kernel->vmlinux_path,
                     module->binary->file.fd < 0 ? "it is not the running kernel, so it was not used"
                                                 : "it has no DWARF, so kernel frames have no lines",
                     "Name the vmlinux from the debug package of the kernel that uname -r shows.", 0);
}

static void name_group(struct kernel_frames *kernel, struct resolver *resolver, struct naming *naming,
                       const struct placed_frame *frames, size_t count)
{
    struct profile *to = naming->copier.to;
    const char *path = frames->place.module;
    struct build_id id = read_build_id(kernel, path);
    SCOPED(debug_search_deinit)
    struct debug_search search = {
        .places = &resolver->places, .root_fd = -1, .path = path, .is_kernel = true};
    struct cached_module *module =
        module_cache_get(&resolver->cache, &id, is_core(path) ? kernel->vmlinux_fd : -1, 0, &search);

    SCOPED_FREE uint64_t *addresses = memory_allocate(count, sizeof(*addresses));
    if (binary_dwarf_file(module->binary)) {
        place_in_file(kernel, module, frames, count);
        for (size_t i = 0; i < count; i++) {
            const uint64_t *address = address_map_get(&kernel->anchors, frame_key(module, frames[i].address));
            addresses[i] = address ? *address : 0;
        }
        resolve_addresses(resolver, module, &search, addresses, count);
    }
    naming_note_problems(naming, module, path);
    if (is_core(path))
        note_unused_vmlinux(kernel, module, to);

    struct frame frame = {.module = profile_add_module(to, path, build_id_format(&id).text),
                          .kind = FRAME_KERNEL};
    for (size_t i = 0; i < count; i++) {
        frame.address = frames[i].address;
        frame.name = profile_intern(to, frames[i].place.name);
        const struct answer *answer = addresses[i] ? answer_map_get(&module->answers, addresses[i]) : NULL;
        if (answer)
            naming_append_answer(naming, frames[i].frame, frame, module, answer);
        else
            naming_append(naming, frames[i].frame, &frame);
    }
}

static uint32_t explain_nameless(struct naming *naming, const struct kallsyms *kallsyms)
{
    if (!kallsyms->failure)
        return naming_add_reason(naming, KERNEL_MODULE_NAME, "no kernel symbol covers the address",
                                 "If it is BPF code, run: sudo sysctl net.core.bpf_jit_kallsyms=1");
    if (kallsyms->failure == EPERM)
        return naming_add_reason(naming, KERNEL_MODULE_NAME, "the kernel hides its addresses",
                                 "Run with sudo or CAP_SYSLOG. If kernel.kptr_restrict is 2, run: "
                                 "sudo sysctl kernel.kptr_restrict=1");
    SCOPED_FREE char *cause = string_format("%s cannot be read", kallsyms->path);
    return naming_add_reason(naming, KERNEL_MODULE_NAME, cause,
                             "Run outside the container, or turn ProtectKernelTunables off in the unit.");
}

static int compare_places(const void *left, const void *right)
{
    const struct placed_frame *first = left, *second = right;
    int order = strcmp(first->place.module, second->place.module);
    return order ? order : COMPARE(first->address, second->address);
}

void kernel_frames_name(struct kernel_frames *kernel, struct resolver *resolver, struct naming *naming,
                        const frame_id *frames, size_t count)
{
    uint32_t reason = explain_nameless(naming, &kernel->kallsyms);
    SCOPED_VECTOR(struct placed_frame) placed = {0};
    for (size_t i = 0; i < count; i++) {
        struct placed_frame frame = {.frame = frames[i],
                                     .address = naming->copier.from->frames.items[frames[i]].address};
        if (kallsyms_find(&kernel->kallsyms, frame.address, &frame.place))
            vector_push(&placed, frame);
        else
            naming_append_unknown(naming, frames[i],
                                  profile_add_module(naming->copier.to, KERNEL_MODULE_NAME, ""), reason);
    }
    vector_sort(&placed, compare_places);
    for (size_t first = 0, end = 0; first < placed.count; first = end) {
        while (end < placed.count &&
               text_equals(placed.items[first].place.module, placed.items[end].place.module))
            end++;
        name_group(kernel, resolver, naming, placed.items + first, end - first);
    }
}
