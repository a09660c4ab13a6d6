/*
 * Goes through a symbol table in order, a piece at a time, since one can hold millions. Names stay in the
 * file unless they are asked for.
 */
#pragma once

#include "lib/elf/sections.h"

struct elf_symbols {
    const struct elf_sections *file;
    const Elf64_Shdr *table, *strings;
    size_t count;    /* It may be lowered, to stop early. */
    size_t position; /* Of the next symbol. */
    Elf64_Sym *piece;
    size_t piece_start, piece_end;
    char *names;
};

/*
 * @type is SHT_SYMTAB or SHT_DYNSYM. Returns false, and has no symbols, unless both that table and its
 * strings are in @file, which must outlive it.
 */
bool elf_symbols_init(struct elf_symbols *symbols, const struct elf_sections *file, uint32_t type);
void elf_symbols_deinit(struct elf_symbols *symbols);

/* For elf_symbols_next(). */
bool elf_symbols_read_piece(struct elf_symbols *symbols);

/* Returns NULL at the end, or where the file can no longer be read. The symbol lasts until the next call. */
static inline const Elf64_Sym *elf_symbols_next(struct elf_symbols *symbols)
{
    if (symbols->position == symbols->piece_end && !elf_symbols_read_piece(symbols))
        return NULL;
    return &symbols->piece[symbols->position++ - symbols->piece_start];
}

bool elf_symbols_at(const struct elf_symbols *symbols, size_t position, Elf64_Sym *symbol);

/* Returns false if the names are unreadable, or take more than @limit bytes. */
bool elf_symbols_load_names(struct elf_symbols *symbols, size_t limit);

/* Load the names first. A damaged one is "". */
const char *elf_symbol_name(const struct elf_symbols *symbols, const Elf64_Sym *symbol);

/* In an object file, a symbol's value is only an offset into its @section. */
static inline uint64_t elf_symbol_address(const struct elf_sections *file, const Elf64_Shdr *section,
                                          const Elf64_Sym *symbol)
{
    return symbol->st_value + (file->type == ET_REL ? section->sh_addr : 0);
}
