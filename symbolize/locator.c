#include "symbolize/locator.h"

#include <errno.h>

#include "lib/base/scope.h"

static int open_split(void *search, const char *path)
{
    return debug_search_split(search, path);
}

struct error *locator_init(struct locator *locator, const char *path, struct string_list debug_directories)
{
    int fd = open_regular_file(-1, path), failure = errno;
    *locator = (struct locator){.real_path = realpath(path, NULL)};
    binary_init(&locator->binary, fd, NULL);
    if (fd < 0 && failure != EINVAL)
        return error_from_errno(failure, "cannot read %s", path);
    if (locator->binary.file.fd < 0)
        return error_remedy(error_create("cannot read %s: it is not a little-endian ELF file", path),
                            "Name a program, a library, an object file or a debug file with -e.");
    locator->search = (struct debug_search){.directories = debug_directories,
                                            .root_fd = -1,
                                            .path = locator->real_path ? locator->real_path : path};
    binary_find_debug_files(&locator->binary, &locator->search);
    const struct elf_sections *dwarf = binary_dwarf_file(&locator->binary);
    if (dwarf)
        locator->index = dwarf_index_create(
            &(struct dwarf_sources){dwarf->fd, locator->binary.shared_fd, open_split, &locator->search});
    return NULL;
}

void locator_deinit(struct locator *locator)
{
    dwarf_index_destroy(locator->index);
    debug_search_deinit(&locator->search);
    binary_deinit(&locator->binary);
    free(locator->real_path);
    free(locator->symbol);
}

const struct dwarf_answer *locator_find(struct locator *locator, uint64_t address)
{
    struct dwarf_answer *answer = &locator->answer;
    struct dwarf_frame *outermost = &answer->frames[0];
    answer->count = answer->discriminator = 0;
    if (locator->index)
        dwarf_index_find(locator->index, address, answer);
    if (!answer->count)
        *outermost = (struct dwarf_frame){0};
    if (outermost->name && outermost->is_symbol_name)
        return answer;
    free(locator->symbol);
    locator->symbol = binary_function_name(&locator->binary, address);
    if (locator->symbol) {
        outermost->name = locator->symbol;
        answer->count += !answer->count;
    }
    return answer;
}

enum debug_problem locator_problem(const struct locator *locator)
{
    if (locator->binary.lacks_shared)
        return DEBUG_LACKS_SHARED;
    if (locator->index)
        return dwarf_index_problem(locator->index);
    return locator->binary.file.headers.count ? DEBUG_FINE : DEBUG_DAMAGED;
}
