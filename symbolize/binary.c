#include "symbolize/binary.h"

#include "lib/base/deadline.h"
#include "lib/base/hash.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "symbolize/code_extent.h"
#include "symbolize/mini_debug.h"

enum {
    MAX_SEARCHED_BYTES = 64 << 20
};

static void take_file(struct elf_sections *file, int fd)
{
    if (fd >= 0 && elf_sections_init(file, fd))
        return;
    scope_close(&fd);
    *file = (struct elf_sections){.fd = -1};
}

static void close_file(struct elf_sections *file)
{
    scope_close(&file->fd);
    elf_sections_deinit(file);
}

void binary_init(struct binary *binary, int fd, const struct build_id *id)
{
    *binary = (struct binary){.separate.fd = -1, .shared_fd = -1, .mini_fd = -1};
    take_file(&binary->file, fd);
    elf_image_init(&binary->image, binary->file.fd);
    binary->build_id = binary->image.build_id;
    if (!binary->build_id.size)
        binary->build_id = elf_sections_build_id(&binary->file);
    if (!binary->build_id.size && id)
        binary->build_id = *id;
}

static void forget_symbols(struct binary *binary)
{
    symbol_table_deinit(&binary->symbols);
    scope_close(&binary->mini_fd);
    binary->has_read_symbols = false;
}

void binary_deinit(struct binary *binary)
{
    forget_symbols(binary);
    plt_deinit(&binary->plt);
    eh_frame_deinit(&binary->eh_frame);
    elf_image_deinit(&binary->image);
    close_file(&binary->file);
    close_file(&binary->separate);
    scope_close(&binary->shared_fd);
}

uint64_t binary_resource(const struct binary *binary)
{
    /* Several file systems make a resource of their own, so that none is blamed for another. */
    const int fds[] = {binary->file.fd, binary->separate.fd, binary->shared_fd};
    uint64_t resource = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(fds); i++) {
        uint64_t own = fds[i] < 0 ? resource : deadline_file_system_of(fds[i]);
        resource = resource && own != resource ? hash_pair(resource, own) : own;
    }
    return resource ? resource : deadline_file_system(0);
}

const struct elf_sections *binary_dwarf_file(const struct binary *binary)
{
    if (elf_has_dwarf(&binary->file))
        return &binary->file;
    return elf_has_dwarf(&binary->separate) ? &binary->separate : NULL;
}

bool binary_find_debug_files(struct binary *binary, struct debug_search *search)
{
    bool found = false;
    search->resource = binary_resource(binary);
    if (!binary_dwarf_file(binary)) {
        struct elf_sections separate;
        int fd = debug_search_separate(search, &binary->build_id, &binary->file);
        if (fd >= 0)
            deadline_step(hash_pair(search->resource, deadline_file_system_of(fd)));
        take_file(&separate, fd);
        found = separate.fd >= 0 && (binary->separate.fd < 0 || elf_has_dwarf(&separate));
        if (found) {
            forget_symbols(binary);
            close_file(&binary->separate);
            binary->separate = separate;
        } else {
            close_file(&separate);
        }
    }
    const struct elf_sections *dwarf = binary_dwarf_file(binary);
    if (dwarf && binary->shared_fd < 0) {
        bool wanted;
        search->resource = binary_resource(binary);
        deadline_step(search->resource);
        binary->shared_fd = debug_search_shared(search, dwarf, &wanted);
        binary->lacks_shared = wanted && binary->shared_fd < 0;
        found |= binary->shared_fd >= 0;
    }
    return found;
}

static bool add_mini_symbols(struct binary *binary)
{
    SCOPED(elf_sections_deinit) struct elf_sections mini = {0};
    binary->mini_fd = mini_debug_unpack(&binary->file);
    return binary->mini_fd >= 0 && elf_sections_init(&mini, binary->mini_fd) &&
           symbol_table_add(&binary->symbols, &mini, SHT_SYMTAB);
}

const struct symbol_table *binary_symbols(struct binary *binary)
{
    struct symbol_table *table = &binary->symbols;
    if (binary->has_read_symbols)
        return table;
    binary->has_full_symbols = symbol_table_add(table, &binary->separate, SHT_SYMTAB) ||
                               symbol_table_add(table, &binary->file, SHT_SYMTAB) || add_mini_symbols(binary);
    /* MiniDebugInfo and partly stripped files leave out what is exported. */
    symbol_table_add(table, &binary->file, SHT_DYNSYM);
    symbol_table_finish(table);
    binary->has_read_symbols = true;
    return table;
}

static bool find_unwind_entry(struct binary *binary, uint64_t address, struct unwind_entry *entry)
{
    if (binary->image.fd < 0)
        return false;
    if (!binary->eh_frame.image)
        eh_frame_init(&binary->eh_frame, &binary->image);
    return eh_frame_find(&binary->eh_frame, address, entry);
}

/* A symbol without a size may be followed by functions without symbols. Unwind entries tell, or its code. */
static bool is_same_function(struct binary *binary, const struct symbol_entry *symbol, uint64_t address)
{
    uint64_t start = symbol->start;
    SCOPED(unwind_entry_deinit) struct unwind_entry entry = {0};
    if (find_unwind_entry(binary, address, &entry))
        return entry.start <= start;
    if (find_unwind_entry(binary, start, &entry))
        return false;
    return binary->has_full_symbols ||
           !code_ends_before(&binary->image, start, start + symbol->size, address);
}

char *binary_function_name(struct binary *binary, uint64_t address, uint64_t *same_until)
{
    if (same_until)
        *same_until = address;
    const struct symbol_table *table = binary_symbols(binary);
    SCOPED_FREE char *name = plt_name(&binary->plt, &binary->file, table, address);
    if (name)
        return TAKE(name);
    const struct symbol_entry *symbol = symbol_table_find(table, address, &name);
    if (symbol && symbol->is_sized && same_until)
        *same_until = symbol_table_same_until(table, symbol, address);
    return symbol && (symbol->is_sized || is_same_function(binary, symbol, address)) ? TAKE(name) : NULL;
}

static const struct go_table *go_table_of(struct binary *binary)
{
    if (!binary->go_table.image)
        go_table_init(&binary->go_table, &binary->image);
    return &binary->go_table;
}

size_t binary_go_frames(struct binary *binary, uint64_t address, struct go_source_frame *frames,
                        size_t capacity, struct arena *strings)
{
    return go_table_describe(go_table_of(binary), address, frames, capacity, strings);
}

static bool search_symbols(const struct elf_sections *file, uint32_t type, const char *name,
                           uint64_t *address)
{
    SCOPED(elf_symbols_deinit) struct elf_symbols symbols;
    if (!elf_symbols_init(&symbols, file, type) || symbols.table->sh_size > MAX_SEARCHED_BYTES ||
        !elf_symbols_load_names(&symbols, MAX_SEARCHED_BYTES))
        return false;
    bool found = false;
    for (const Elf64_Sym *symbol; (symbol = elf_symbols_next(&symbols));) {
        const Elf64_Shdr *section = symbol->st_shndx ? elf_sections_at(file, symbol->st_shndx) : NULL;
        if (!section || !text_equals(elf_symbol_name(&symbols, symbol), name))
            continue;
        uint64_t start = elf_symbol_address(file, section, symbol);
        if (found && *address != start)
            return false;
        found = true;
        *address = start;
    }
    return found;
}

bool binary_address_of(const struct binary *binary, const char *name, uint64_t *address)
{
    return search_symbols(&binary->separate, SHT_SYMTAB, name, address) ||
           search_symbols(&binary->file, SHT_SYMTAB, name, address) ||
           search_symbols(&binary->file, SHT_DYNSYM, name, address);
}

uint64_t binary_function_start(struct binary *binary, uint64_t address)
{
    SCOPED(unwind_entry_deinit) struct unwind_entry entry = {0};
    return find_unwind_entry(binary, address, &entry) ? entry.start : address;
}

struct code_extent binary_function_extent(struct binary *binary, uint64_t address)
{
    SCOPED_FREE char *name = NULL;
    const struct symbol_entry *symbol = symbol_table_find(binary_symbols(binary), address, &name);
    if (symbol && symbol->is_sized)
        return (struct code_extent){symbol->start, symbol->start + symbol->size};
    struct go_function function;
    if (go_table_find(go_table_of(binary), address, &function))
        return (struct code_extent){function.start, function.end};
    SCOPED(unwind_entry_deinit) struct unwind_entry entry = {0};
    return find_unwind_entry(binary, address, &entry) ? (struct code_extent){entry.start, entry.end}
                                                      : (struct code_extent){0};
}

size_t binary_memory(const struct binary *binary)
{
    off_t unpacked = binary->mini_fd < 0 ? 0 : lseek(binary->mini_fd, 0, SEEK_END);
    return (size_t)unpacked + binary->symbols.entries.capacity * sizeof(struct symbol_entry) +
           binary->plt.slots.capacity * sizeof(struct plt_slot) +
           binary->eh_frame.rows.capacity * sizeof(struct eh_frame_row) +
           (binary->file.headers.capacity + binary->separate.headers.capacity) * sizeof(Elf64_Shdr) +
           binary->file.names_size + binary->separate.names_size;
}
