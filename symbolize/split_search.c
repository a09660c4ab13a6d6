#include "symbolize/split_search.h"

#include "lib/base/scope.h"
#include "lib/base/text.h"

enum {
    MAX_SPLIT_DEPTH = 12
};

struct split_hunt {
    struct debug_search *search;
    unsigned to_skip;
    int fd;
};

static void try_split(struct split_hunt *hunt, int root_fd, const char *folder, const char *name)
{
    if (hunt->fd >= 0)
        return;
    SCOPED_FREE char *path = string_format("%s/%s", folder, name);
    SCOPED_FD int fd = debug_search_open(hunt->search, root_fd, path);
    SCOPED(elf_sections_deinit) struct elf_sections file = {0};
    bool is_split =
        fd >= 0 && elf_sections_init(&file, fd) &&
        (elf_sections_find(&file, ".debug_info.dwo") || elf_sections_find(&file, ".zdebug_info.dwo"));
    if (is_split && hunt->to_skip)
        hunt->to_skip--;
    else if (is_split)
        hunt->fd = take_fd(&fd);
}

static void try_as_written(struct split_hunt *hunt, const char *path)
{
    try_split(hunt, hunt->search->root_fd, path[0] == '/' ? "" : ".", path);
}

/* The build tree may have been moved or copied, so ever longer ends of @path are tried below @folder. */
static void try_split_below(struct split_hunt *hunt, int root_fd, const char *folder, const char *path)
{
    size_t start = strlen(path);
    for (unsigned depth = 0; start && depth < MAX_SPLIT_DEPTH; depth++) {
        const char *slash = memrchr(path, '/', start);
        try_split(hunt, root_fd, folder, slash ? slash + 1 : path);
        start = slash ? (size_t)(slash - path) : 0;
    }
}

static void try_everywhere(struct split_hunt *hunt, const char *path)
{
    const struct debug_search *search = hunt->search;
    SCOPED_FREE char *folder = debug_folder_of(search->path);
    try_as_written(hunt, path);
    try_split_below(hunt, search->root_fd, folder, path);
    vector_for_each (directory, &search->places->directories)
        try_split_below(hunt, -1, *directory, path);
}

static void try_packages(struct split_hunt *hunt)
{
    const struct debug_search *search = hunt->search;
    SCOPED_FREE char *path = string_format("%s.dwp", search->path);
    try_as_written(hunt, path);
    vector_for_each (directory, &search->places->directories)
        try_split_below(hunt, -1, *directory, path);
    try_split(hunt, search->root_fd, DEBUG_SYSTEM_FOLDER, path);
    SCOPED_FREE char *beside_debug_file = search->found ? string_format("%s.dwp", search->found) : NULL;
    if (beside_debug_file)
        try_as_written(hunt, beside_debug_file);
}

int split_search_open(struct debug_search *search, const char *path, unsigned skipped)
{
    struct split_hunt hunt = {.search = search, .to_skip = skipped, .fd = -1};
    if (*path)
        try_everywhere(&hunt, path);
    else
        try_packages(&hunt);
    return hunt.fd;
}
