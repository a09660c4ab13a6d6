#include "lib/import/memory_map.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/elf/image.h"
#include "symbolize/search.h"

enum {
    MAX_PAGE_SIZE = 64 << 10,
    LONGEST_CALL = 7
};

bool memory_map_add_line(struct memory_map *map, struct slice line)
{
    struct mapped_code mapping = {0};
    if (!slice_take_hex(&line, &mapping.start) || !slice_take_prefix(&line, "-") ||
        !slice_take_hex(&line, &mapping.end))
        return false;
    bool executable = slice_find_byte(slice_take_word(&line), 'x');
    if (!slice_take_hex(&line, &mapping.offset))
        return false;
    slice_take_word(&line); /* The device. */
    slice_take_word(&line); /* The inode. */
    mapping.path = importer_intern(map->importer, line);
    if (executable && mapping.path && mapping.start < mapping.end)
        vector_push(&map->mappings, mapping);
    return true;
}

int memory_map_open_regular(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return -1;
    errno = ENOEXEC;
    return S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct mapped_code *)left)->start, ((const struct mapped_code *)right)->start);
}

/* The mapping of the same name, or else the first that is no library. */
static string_id find_program(const struct memory_map *map, const char *binary)
{
    string_id first = 0;
    vector_for_each (mapping, &map->mappings) {
        const char *path = profile_string(map->importer->profile, mapping->path);
        struct slice name = slice_of(path_basename(path));
        slice_take_suffix(&name, " (deleted)");
        if (slice_equals(name, path_basename(binary)))
            return mapping->path;
        if (!first && *path == '/' && !slice_ends_with(name, ".so") && !slice_find(name, ".so."))
            first = mapping->path;
    }
    return first;
}

static int compare_addresses(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void keep_returns(struct memory_map *map, const uint64_t *returns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        vector_push(&map->returns, returns[i]);
    vector_sort(&map->returns, compare_addresses);
    map->returns.count = 0;
    for (size_t i = 0; i < count; i++)
        if (!i || map->returns.items[i] != map->returns.items[map->returns.count - 1])
            map->returns.items[map->returns.count++] = map->returns.items[i];
}

struct error *memory_map_finish(struct memory_map *map, const uint64_t *returns, size_t count)
{
    keep_returns(map, returns, count);
    const struct import_options *options = map->importer->options;
    vector_push(&map->files, (struct module_files){.fd = -1, .root_fd = -1});
    if (!map->mappings.count)
        importer_warn(
            map->importer,
            error_remedy(
                error_create("%s: it has no MAPPED_LIBRARIES section, so code that moves cannot be named",
                             map->importer->reader.name),
                "Copy the whole dump."));
    vector_sort(&map->mappings, compare_starts);
    if (!options->binary || options->isolated)
        return NULL;
    SCOPED_FD int fd = memory_map_open_regular(options->binary);
    if (fd < 0)
        return error_from_errno(errno, "cannot open %s", options->binary);
    SCOPED(elf_image_deinit) struct elf_image image;
    if (!elf_image_init(&image, fd))
        return error_remedy(error_create("%s is not an ELF file", options->binary),
                            "Give --binary the program that wrote the dump, not a script that starts it.");
    if (!map->mappings.count && image.header.e_type == ET_EXEC) {
        string_id path = profile_intern(map->importer->profile, options->binary);
        vector_for_each (segment, &image.segments)
            if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
                vector_push(&map->mappings, (struct mapped_code){.start = segment->p_vaddr,
                                                                 .end = segment->p_vaddr + segment->p_memsz,
                                                                 .offset = segment->p_offset,
                                                                 .path = path});
    }
    map->program = find_program(map, options->binary);
    return NULL;
}

/* A map has no build ids, so a file has to show otherwise that it is the right one: first by its layout. */
static bool place_mapping(struct mapped_code *mapping, const struct elf_image *image)
{
    uint64_t bits = mapping->start | mapping->end | mapping->offset | MAX_PAGE_SIZE,
             slack = (bits & -bits) - 1;
    vector_for_each (segment, &image->segments) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
            mapping->offset < (segment->p_offset & ~slack) ||
            mapping->offset + (mapping->end - mapping->start) >
                ((segment->p_offset + segment->p_memsz + slack) & ~slack))
            continue;
        mapping->start_address = segment->p_vaddr - segment->p_offset + mapping->offset;
        return true;
    }
    return false;
}

/* x86-64: a direct call, or an indirect one of any length. */
static bool ends_in_call(const uint8_t code[LONGEST_CALL])
{
    for (size_t length = 2; length <= LONGEST_CALL; length++)
        if (code[LONGEST_CALL - length] == 0xff && (code[LONGEST_CALL - length + 1] & 0x38) == 0x10)
            return true;
    return code[LONGEST_CALL - 5] == 0xe8;
}

/* Then by its code: in the right build, every return address but a signal's follows a call. */
static bool returns_follow_calls(const struct memory_map *map, const struct mapped_code *mapping,
                                 const struct elf_image *image)
{
    int64_t lead = 0;
    vector_for_each (address, &map->returns) {
        uint8_t code[LONGEST_CALL];
        uint64_t start = *address - sizeof(code) - mapping->start + mapping->start_address;
        if (*address > mapping->start && *address <= mapping->end &&
            elf_image_read(image, start, code, sizeof(code)) == sizeof(code))
            lead += ends_in_call(code) ? 1 : -1;
    }
    return lead >= 0 || image->header.e_machine != EM_X86_64;
}

static void open_mapping(struct memory_map *map, struct mapped_code *mapping)
{
    struct importer *importer = map->importer;
    const char *mapped = profile_string(importer->profile, mapping->path);
    const char *path = mapping->path == map->program ? importer->options->binary : mapped;
    bool is_file = *mapped != '[' && !importer->options->isolated;
    SCOPED_FD int fd = is_file ? memory_map_open_regular(path) : -1;
    SCOPED(elf_image_deinit) struct elf_image image = {0};
    mapping->start_address = mapping->offset;
    bool fits = fd >= 0 && elf_image_init(&image, fd) && place_mapping(mapping, &image) &&
                returns_follow_calls(map, mapping, &image);
    struct slice name = slice_of(mapped);
    slice_take_suffix(&name, " (deleted)");
    mapping->module =
        profile_add_module(map->unnamed, profile_string(importer->profile, importer_intern(importer, name)),
                           fits ? build_id_format(&image.build_id).text : NULL);
    if (mapping->module < map->files.count)
        return;
    if (is_file && !fits) {
        struct error *warning =
            error_create("%s: %s %s, so its frames have no names", importer->reader.name, path,
                         fd < 0 ? "cannot be opened" : "is not the build that was running");
        importer_warn(importer,
                      error_remedy(warning, "Give --binary the very program that wrote the dump, and "
                                            "read it where its libraries are installed."));
    }
    vector_push(&map->files, (struct module_files){.fd = fits ? take_fd(&fd) : -1, .root_fd = -1});
}

frame_id memory_map_frame(struct memory_map *map, uint64_t address)
{
    struct frame frame = {.address = address, .kind = FRAME_USER};
    size_t below = COUNT_UP_TO(map->mappings.items, map->mappings.count, start, address);
    struct mapped_code *mapping = below ? &map->mappings.items[below - 1] : NULL;
    if (mapping && address < mapping->end) {
        if (!mapping->module)
            open_mapping(map, mapping);
        frame.module = mapping->module;
        frame.address = address - mapping->start + mapping->start_address;
    }
    return profile_add_frame(map->unnamed, &frame);
}

bool memory_map_has_file(const struct memory_map *map, const char *path)
{
    const struct profile *profile = map->unnamed;
    for (module_id module = 1; module < map->files.count; module++)
        if (text_equals(profile_string(profile, profile->modules.items[module].path), path))
            return map->files.items[module].fd >= 0;
    return false;
}

void memory_map_deinit(struct memory_map *map)
{
    vector_for_each (files, &map->files)
        scope_close(&files->fd);
    vector_deinit(&map->files);
    vector_deinit(&map->mappings);
    vector_deinit(&map->returns);
}
