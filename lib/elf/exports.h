/*
 * Finds the symbols that a file exports, as the loader does: through the hash table in its dynamic
 * segment. That works in a stripped file, and a name that is not there takes two or three small reads.
 */
#pragma once

#include "lib/elf/image.h"

/* Zeroed, it has no symbols. It holds no memory. */
struct elf_exports {
    const struct elf_image *image;
    bool is_gnu; /* DT_GNU_HASH, rather than DT_HASH. */
    uint32_t bucket_count, first_symbol;
    uint64_t buckets, chains, symbols, names; /* ELF addresses. */
};

/* @image must outlive the result. A 32-bit file has no exports. */
struct elf_exports elf_exports_of(const struct elf_image *image);

/* Returns false unless the file itself defines @name. */
bool elf_exports_find(const struct elf_exports *exports, const char *name, Elf64_Sym *symbol);

static inline bool elf_exports_has(const struct elf_exports *exports, const char *name)
{
    return elf_exports_find(exports, name, &(Elf64_Sym){0});
}
