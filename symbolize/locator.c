#include "symbolize/locator.h"

#include <errno.h>

#include "lib/base/scope.h"
#include "symbolize/demangle.h"
#include "symbolize/split_search.h"

static int open_split(void *context, const char *path, unsigned skipped)
{
    struct locator *locator = context;
    pthread_mutex_lock(&locator->search_lock);
    int fd = split_search_open(&locator->search, path, skipped);
    pthread_mutex_unlock(&locator->search_lock);
    return fd;
}

struct error *locator_init(struct locator *locator, const char *path, struct string_list debug_directories)
{
    int fd = open_regular_file(path), failure = errno;
    *locator = (struct locator){.places.directories = debug_directories,
                                .real_path = realpath(path, NULL),
                                .search_lock = PTHREAD_MUTEX_INITIALIZER};
    binary_init(&locator->binary, fd, NULL);
    if (fd < 0 && failure != EINVAL)
        return error_from_errno(failure, "cannot read %s", path);
    if (locator->binary.file.fd < 0)
        return error_remedy(error_create("cannot read %s: it is not a little-endian ELF file", path),
                            "Name a program, a library, an object file or a debug file with -e.");
    locator->search = (struct debug_search){
        .places = &locator->places, .root_fd = -1, .path = locator->real_path ? locator->real_path : path};
    binary_find_debug_files(&locator->binary, &locator->search);
    const struct elf_sections *dwarf = binary_dwarf_file(&locator->binary);
    if (dwarf)
        locator->index = dwarf_index_create(
            &(struct dwarf_sources){dwarf->fd, locator->binary.shared_fd, open_split, locator});
    return NULL;
}

void locator_deinit(struct locator *locator)
{
    dwarf_batch_deinit(&locator->batch);
    dwarf_index_destroy(locator->index);
    debug_search_deinit(&locator->search);
    binary_deinit(&locator->binary);
    arena_deinit(&locator->go_strings);
    free(locator->real_path);
    free(locator->symbol);
    free(locator->source_file);
    range_map_deinit(&locator->local_symbols);
}

/* A symbol table lists each object's local symbols after the name of its source file. */
static void read_local_symbols(struct locator *locator)
{
    const struct binary *binary = &locator->binary;
    const struct elf_sections *file = binary->separate.fd >= 0 ? &binary->separate : &binary->file;
    locator->has_read_locals = true;
    SCOPED(elf_symbols_deinit) struct elf_symbols symbols;
    if (!elf_symbols_init(&symbols, file, SHT_SYMTAB))
        return;
    locator->local_names = name_source_of(&symbols);
    uint32_t source = 0;
    for (const Elf64_Sym *symbol; (symbol = elf_symbols_next(&symbols));) {
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FILE)
            source = symbol->st_name;
        else if (source && ELF64_ST_BIND(symbol->st_info) == STB_LOCAL)
            range_map_add(&locator->local_symbols, symbol->st_value, symbol->st_value + 1, source);
    }
    range_map_finish(&locator->local_symbols);
}

static char *source_file_of_symbol(struct locator *locator, uint64_t address)
{
    SCOPED_FREE char *name = NULL;
    const struct symbol_entry *symbol = symbol_table_find(binary_symbols(&locator->binary), address, &name);
    if (!symbol || symbol->binding)
        return NULL;
    if (!locator->has_read_locals)
        read_local_symbols(locator);
    const struct address_range *local = range_map_find(&locator->local_symbols, symbol->start);
    return local ? name_source_read(&locator->local_names, local->id) : NULL;
}

/* Takes @symbol, and does nothing if it is NULL. */
static void rename_outermost(struct locator *locator, char *symbol)
{
    if (!symbol)
        return;
    free(locator->symbol);
    locator->answer.frames[0].name = locator->symbol = symbol;
}

static bool find_go_frames(struct locator *locator, uint64_t address)
{
    struct go_source_frame frames[MAX_INLINE_DEPTH];
    arena_deinit(&locator->go_strings);
    size_t count =
        binary_go_frames(&locator->binary, address, frames, MAX_INLINE_DEPTH, &locator->go_strings);
    for (size_t i = 0; i < count; i++)
        locator->answer.frames[i] =
            (struct dwarf_frame){frames[i].name, frames[i].file, frames[i].line, true};
    locator->answer.count = count;
    return count;
}

void locator_expect(struct locator *locator, const uint64_t *addresses, size_t count)
{
    if (locator->index && count && !find_go_frames(locator, addresses[0]))
        dwarf_batch_run(&locator->batch, locator->index, addresses, count);
}

const struct dwarf_answer *locator_find(struct locator *locator, uint64_t address)
{
    struct dwarf_answer *answer = &locator->answer;
    struct dwarf_frame *outermost = &answer->frames[0];
    answer->count = answer->discriminator = 0;
    if (find_go_frames(locator, address))
        return answer;
    if (locator->index && !dwarf_batch_take(&locator->batch, address, answer))
        dwarf_index_find(locator->index, address, answer);
    if (!answer->count)
        *outermost = (struct dwarf_frame){0};

    if (!outermost->name || !outermost->is_symbol_name)
        rename_outermost(locator, binary_function_name(&locator->binary, address, NULL));
    /* Constructors, and generic functions that were merged, have several equally true names. This is LLVM's.
     */
    if (outermost->name && name_is_mangled(outermost->name))
        rename_outermost(locator, symbol_table_last_alias(binary_symbols(&locator->binary), address));
    if (outermost->name && !answer->count) {
        free(locator->source_file);
        outermost->file = locator->source_file = source_file_of_symbol(locator, address);
        answer->count = 1;
    }
    return answer;
}

struct problem_text locator_problem(const struct locator *locator)
{
    if (locator->binary.lacks_shared)
        return debug_problem_text(DEBUG_LACKS_SHARED);
    if (locator->batch.twin && dwarf_index_problem(locator->batch.twin))
        return debug_problem_text(dwarf_index_problem(locator->batch.twin));
    if (locator->index)
        return debug_problem_text(dwarf_index_problem(locator->index));
    if (locator->search.rejection)
        return (struct problem_text){locator->search.rejection, DEBUG_REJECTION_REMEDY};
    return debug_problem_text(locator->binary.file.headers.count ? DEBUG_FINE : DEBUG_DAMAGED);
}
