#include "lib/elf/symbols.h"

enum {
    PIECE_SYMBOLS = 1024
};

static size_t stored_size(const struct elf_sections *file)
{
    return file->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

bool elf_symbols_init(struct elf_symbols *symbols, const struct elf_sections *file, uint32_t type)
{
    const Elf64_Shdr *table = elf_sections_find_type(file, type);
    const Elf64_Shdr *strings = table ? elf_sections_at(file, table->sh_link) : NULL;
    *symbols = (struct elf_symbols){.file = file};
    if (!elf_section_is_in_file(file, strings))
        return false;
    symbols->table = table;
    symbols->strings = strings;
    symbols->count = table->sh_size / stored_size(file);
    return true;
}

void elf_symbols_deinit(struct elf_symbols *symbols)
{
    free(symbols->piece);
    free(symbols->names);
}

static bool read_range(const struct elf_symbols *symbols, size_t first, size_t count, Elf64_Sym *into)
{
    const struct elf_sections *file = symbols->file;
    size_t size = stored_size(file);
    if (!elf_read_at(file->fd, file->reader, into, count * size, symbols->table->sh_offset + first * size))
        return false;
    /* Widened in place, so from the end. */
    for (size_t i = file->is_64_bit ? 0 : count; i--;) {
        Elf32_Sym narrow;
        memcpy(&narrow, (const char *)into + i * size, sizeof(narrow));
        into[i] = (Elf64_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
                              narrow.st_shndx, narrow.st_value, narrow.st_size};
    }
    return true;
}

bool elf_symbols_read_piece(struct elf_symbols *symbols)
{
    if (symbols->position >= symbols->count)
        return false;
    size_t left = symbols->count - symbols->position, count = left < PIECE_SYMBOLS ? left : PIECE_SYMBOLS;
    if (!symbols->piece)
        symbols->piece = memory_allocate(PIECE_SYMBOLS, sizeof(*symbols->piece));
    if (!read_range(symbols, symbols->position, count, symbols->piece))
        return false;
    symbols->piece_start = symbols->position;
    symbols->piece_end = symbols->position + count;
    return true;
}

bool elf_symbols_at(const struct elf_symbols *symbols, size_t position, Elf64_Sym *symbol)
{
    return position < symbols->count && read_range(symbols, position, 1, symbol);
}

bool elf_symbols_load_names(struct elf_symbols *symbols, size_t limit)
{
    if (!symbols->names)
        symbols->names = elf_section_read(symbols->file, symbols->strings, limit);
    return symbols->names;
}

const char *elf_symbol_name(const struct elf_symbols *symbols, const Elf64_Sym *symbol)
{
    return symbol->st_name < symbols->strings->sh_size ? symbols->names + symbol->st_name : "";
}
