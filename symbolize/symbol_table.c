#include "symbolize/symbol_table.h"

#include "lib/base/deadline.h"
#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "symbolize/search.h"

enum {
    MAX_SYMBOLS = 1 << 22,
    SYMBOLS_PER_STEP = 1024,
    MAX_SYMBOL_SIZE = (1 << 27) - 1,
    /* How far back to look for aliases, and for a function that holds smaller ones. */
    MAX_NEIGHBOURS = 64
};

static void add_symbol(struct symbol_table *table, const struct elf_sections *file, const Elf64_Sym *symbol)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info), binding = ELF64_ST_BIND(symbol->st_info);
    const Elf64_Shdr *section = elf_sections_at(file, symbol->st_shndx);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) || !symbol->st_name || !section ||
        !(section->sh_flags & SHF_EXECINSTR))
        return;
    /* Arm's $x and $d mark kinds of content, not functions. */
    if (file->machine == EM_AARCH64 && type == STT_NOTYPE && binding == STB_LOCAL && !symbol->st_size)
        return;
    uint64_t start = elf_symbol_address(file, section, symbol);
    if (start - section->sh_addr >= section->sh_size)
        return;
    uint64_t room = section->sh_size - (start - section->sh_addr);
    uint64_t size = symbol->st_size && symbol->st_size < room ? symbol->st_size : room;
    vector_push(&table->entries, (struct symbol_entry){
                                     .start = start,
                                     .name = symbol->st_name,
                                     .size = size < MAX_SYMBOL_SIZE ? size : MAX_SYMBOL_SIZE,
                                     .is_sized = symbol->st_size != 0,
                                     .binding = (binding != STB_LOCAL) + (binding == STB_GLOBAL),
                                     .source = table->source_count,
                                 });
}

struct name_source name_source_of(const struct elf_symbols *symbols)
{
    return (struct name_source){symbols->file->fd, symbols->strings->sh_offset, symbols->strings->sh_size};
}

bool symbol_table_add(struct symbol_table *table, const struct elf_sections *file, uint32_t type)
{
    SCOPED(elf_symbols_deinit) struct elf_symbols symbols;
    if (!elf_symbols_init(&symbols, file, type) || table->source_count == SYMBOL_TABLE_MAX_SOURCES)
        return false;
    if (symbols.count > MAX_SYMBOLS)
        symbols.count = MAX_SYMBOLS;
    size_t before = table->entries.count;
    for (const Elf64_Sym *symbol; (symbol = elf_symbols_next(&symbols));) {
        if (symbols.position % SYMBOLS_PER_STEP == 1)
            deadline_extend();
        add_symbol(table, file, symbol);
    }
    if (table->entries.count == before)
        return false;
    table->sources[table->source_count++] = name_source_of(&symbols);
    return true;
}

_Static_assert(sizeof(struct symbol_entry) == 16, "sort_by_address() takes 16-byte items");

void symbol_table_finish(struct symbol_table *table)
{
    sort_by_address(table->entries.items, table->entries.count);
    struct symbol_entry *entries = table->entries.items;
    size_t kept = 0;
    uint64_t covered_until = 0, next_start = UINT64_MAX;
    for (size_t i = 0; i < table->entries.count; i++) {
        if (entries[i].is_sized)
            while (kept && entries[kept - 1].start == entries[i].start && !entries[kept - 1].is_sized)
                kept--;
        /* A label at or inside a function is no function of its own. */
        if (entries[i].is_sized || entries[i].start >= covered_until)
            entries[kept++] = entries[i];
        if (entries[i].is_sized && entries[i].start + entries[i].size > covered_until)
            covered_until = entries[i].start + entries[i].size;
    }
    for (size_t i = kept; i--;) {
        if (i + 1 < kept && entries[i + 1].start != entries[i].start)
            next_start = entries[i + 1].start;
        if (!entries[i].is_sized && entries[i].size > next_start - entries[i].start)
            entries[i].size = next_start - entries[i].start;
    }
    table->entries.items = memory_resize(entries, kept, sizeof(*entries));
    table->entries.count = table->entries.capacity = kept;
}

void symbol_table_deinit(struct symbol_table *table)
{
    vector_deinit(&table->entries);
    table->source_count = 0;
}

char *name_source_read(const struct name_source *source, uint64_t offset)
{
    if (offset >= source->size)
        return NULL;
    for (size_t wanted = 256;; wanted *= 16) {
        size_t size = wanted < source->size - offset ? wanted : source->size - offset;
        SCOPED_FREE char *name = memory_allocate(size + 1, 1);
        if (!file_read_at(source->fd, name, size, source->offset + offset))
            return NULL;
        size_t length = strcspn(name, "@");
        if (length < wanted || wanted >= SYMBOL_NAME_MAX) {
            name[length] = '\0';
            return length ? TAKE(name) : NULL;
        }
    }
}

/* Prefers read to __read, and both to __GI___libc_read. */
static bool is_better_alias(const struct symbol_entry *entry, const char *name,
                            const struct symbol_entry *best, const char *best_name)
{
    int order = COMPARE(best->binding != 0, entry->binding != 0);
    if (!order)
        order = COMPARE(strspn(name, "_"), strspn(best_name, "_"));
    if (!order)
        order = COMPARE(strlen(name), strlen(best_name));
    if (!order)
        order = (int)best->binding - (int)entry->binding;
    return (order ? order : strcmp(name, best_name)) < 0;
}

const struct symbol_entry *symbol_table_find(const struct symbol_table *table, uint64_t address, char **name)
{
    const struct symbol_entry *best = NULL;
    *name = NULL;
    size_t after = COUNT_UP_TO(table->entries.items, table->entries.count, start, address);
    for (size_t back = 1; back <= after && back <= MAX_NEIGHBOURS; back++) {
        const struct symbol_entry *entry = &table->entries.items[after - back];
        if (best && entry->start != best->start)
            break;
        if (address - entry->start >= entry->size)
            continue;
        SCOPED_FREE char *alias = name_source_read(&table->sources[entry->source], entry->name);
        if (alias && (!best || is_better_alias(entry, alias, best, *name))) {
            free(*name);
            *name = TAKE(alias);
            best = entry;
        }
    }
    return best;
}

uint64_t symbol_table_same_until(const struct symbol_table *table, const struct symbol_entry *symbol,
                                 uint64_t address)
{
    size_t after = COUNT_UP_TO(table->entries.items, table->entries.count, start, address);
    uint64_t end = symbol->start + symbol->size;
    return after < table->entries.count && table->entries.items[after].start < end
               ? table->entries.items[after].start
               : end;
}

char *symbol_table_last_alias(const struct symbol_table *table, uint64_t address)
{
    const struct symbol_entry *entries = table->entries.items, *last = NULL;
    size_t after = COUNT_UP_TO(entries, table->entries.count, start, address);
    for (size_t i = after; i-- && entries[i].start == entries[after - 1].start;) {
        if (entries[i].source || address - entries[i].start >= entries[i].size)
            continue;
        if (last)
            return name_source_read(&table->sources[0], last->name);
        last = &entries[i];
    }
    return NULL;
}
