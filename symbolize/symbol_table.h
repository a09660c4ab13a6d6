/*
 * A symbol table finds the function that holds an address. It keeps 16 bytes a symbol and leaves
 * the names in their files, because a profile needs few of them. A zeroed table is empty.
 */
#pragma once

#include "lib/elf/symbols.h"

enum {
    SYMBOL_TABLE_MAX_SOURCES = 4,
    SYMBOL_NAME_MAX = 1 << 16
};

/* An ELF string table. */
struct name_source {
    int fd; /* Not owned. */
    uint64_t offset, size;
};

struct name_source name_source_of(const struct elf_symbols *symbols);

struct symbol_entry {
    uint64_t start;
    uint32_t name;
    uint32_t size : 27;
    uint32_t is_sized : 1; /* If not, @size reaches to the next symbol or the end of the section. */
    uint32_t binding : 2;  /* Higher is more public. */
    uint32_t source : 2;
};

struct symbol_table {
    VECTOR(struct symbol_entry) entries;
    struct name_source sources[SYMBOL_TABLE_MAX_SOURCES];
    size_t source_count;
};

/* Adds the code symbols of the file's SHT_SYMTAB or SHT_DYNSYM. Returns false if it has none. */
bool symbol_table_add(struct symbol_table *table, const struct elf_sections *file, uint32_t type);

/* Call after adding and before finding. */
void symbol_table_finish(struct symbol_table *table);
void symbol_table_deinit(struct symbol_table *table);

/*
 * Returns the symbol that covers @address, or NULL, and its name, which the caller frees.
 * Of several aliases it picks the public one. The name has no version suffix.
 */
const struct symbol_entry *symbol_table_find(const struct symbol_table *table, uint64_t address, char **name);

/* @symbol was found at @address, and would be found at each later one below the result. */
uint64_t symbol_table_same_until(const struct symbol_table *table, const struct symbol_entry *symbol,
                                 uint64_t address);

/* If the function at @address has several names, returns the one that its file lists last. Else NULL. */
char *symbol_table_last_alias(const struct symbol_table *table, uint64_t address);

/* Returns the name at @offset without its version suffix, or NULL. The caller frees it. */
char *name_source_read(const struct name_source *source, uint64_t offset);
