#include "lib/process/space_reader.h"

#include <errno.h>

#include "lib/process/procfs.h"

struct rebuild {
    const struct space_reader *reader;
    int64_t since, now, wall_time;
    struct address_space space;
};

static bool is_same_mapping(const struct mapping *old, const struct procfs_mapping *mapping)
{
    const struct module *module = old ? old->module : NULL;
    if (!module || old->file_start != mapping->start - mapping->offset)
        return false;
    size_t length = module_path_length(mapping->path);
    return (module->identity.inode == mapping->inode || module->status.st_ino == mapping->inode) &&
           (module->identity.device == mapping->device || module->status.st_dev == mapping->device) &&
           strncmp(module->path, mapping->path, length) == 0 && !module->path[length];
}

/* Every process is read again after a loss, so a mapping that is as it was must cost no system call. */
static void add_mapping(void *context, const struct procfs_mapping *mapping)
{
    struct rebuild *rebuild = context;
    const struct space_reader *reader = rebuild->reader;
    struct module_request request = {
        .pid = reader->pid,
        .tid = reader->tid,
        .start = mapping->start,
        .end = mapping->end,
        .path = mapping->path,
        .identity = {.device = mapping->device, .inode = mapping->inode, .mapped_at = rebuild->wall_time},
        .time = rebuild->now,
    };
    const struct mapping *old = address_space_find(reader->space, mapping->start);
    struct module *module = is_same_mapping(old, mapping) ? old->module : NULL;
    if (module) {
        module_table_check(reader->modules, module, rebuild->since);
        request.identity.mapped_at = module->identity.mapped_at;
    }
    if (!module_has_file(module) || module->is_overwritten)
        module = module_table_find(reader->modules, &request);
    address_space_map(&rebuild->space, mapping->start, mapping->end, mapping->offset, module);
}

enum space_result space_reader_read(const struct space_reader *reader, int64_t since)
{
    struct rebuild rebuild = {reader, since, clock_monotonic(), .wall_time = clock_realtime()};
    if (!procfs_read_mappings(reader->pid, reader->tid, add_mapping, &rebuild))
        return module_trouble_from(errno) > MODULE_UNREADABLE ? SPACE_LATER : SPACE_GONE;
    rebuild.space.files_mapped += reader->space->files_mapped;
    address_space_deinit(reader->space);
    *reader->space = rebuild.space;
    return SPACE_READ;
}

/* Anonymous code counts too, since some programs move their own onto huge pages. */
static void add_range(void *context, const struct procfs_mapping *mapping)
{
    address_space_map(context, mapping->start, mapping->end, 0, NULL);
}

void space_reader_mark_unmapped(const struct space_reader *reader)
{
    struct address_space ranges = {0};
    if (!procfs_read_mappings(reader->pid, reader->tid, add_range, &ranges))
        return;
    vector_for_each (mapping, &reader->space->mappings)
        mapping->is_unmapped =
            mapping->module && !address_space_overlaps(&ranges, mapping->start, mapping->end);
    address_space_deinit(&ranges);
}

void space_reader_repair(const struct space_reader *reader)
{
    int64_t now = clock_monotonic();
    for (size_t i = 0; i < reader->space->mappings.count; i++) {
        struct mapping mapping = reader->space->mappings.items[i];
        if (!module_needs_repair(mapping.module) || mapping.is_unmapped)
            continue;
        struct module_request request = {
            .pid = reader->pid,
            .tid = reader->tid,
            .start = mapping.start,
            .end = mapping.end,
            .path = mapping.module->path,
            .identity = mapping.module->identity,
            .time = now,
        };
        struct module *module = module_table_find(reader->modules, &request);
        if (module != mapping.module)
            address_space_map(reader->space, mapping.start, mapping.end, mapping.start - mapping.file_start,
                              module);
    }
}
