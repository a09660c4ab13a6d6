/*
 * PLT entries have no symbols. Each jumps through a slot of the GOT, and the relocation of that
 * slot says which function it stands for. Going by the code works for every linker's layout.
 */
#pragma once

#include "symbolize/symbol_table.h"

struct plt_slot {
    uint64_t address;
    uint64_t resolver; /* For an indirect function of the same file, which has no @symbol. */
    uint32_t symbol;
};

/* Filled on first use. A zeroed one is ready. */
struct plt {
    VECTOR(struct plt_slot) slots;
    bool loaded;
};

/* Returns "NAME@plt", which the caller frees, or NULL if @address is in no known entry. */
char *plt_name(struct plt *plt, const struct elf_sections *file, const struct symbol_table *symbols,
               uint64_t address);
void plt_deinit(struct plt *plt);
