/*
 * A line table maps a unit's addresses to files and lines. DWARF stores it as a program, which
 * libdw expands to some 50 bytes a row and sorts. This runs the program once, keeps its state every
 * few rows, and answers by running those few again: about two bytes a row, and nothing to sort.
 */
#pragma once

#include "lib/base/arena.h"
#include "symbolize/dwarf/entry.h"

struct line_row {
    uint32_t file, line, discriminator;
};

struct line_checkpoint {
    struct line_row row;
    uint32_t resume_at; /* The offset in the program just after that row. */
};

struct line_file {
    const char *name;
    const char *path; /* Joined on first use. */
    uint64_t folder;
};

/* A zeroed table is empty. */
struct line_table {
    struct cursor program;
    const uint8_t *operand_counts;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    uint32_t line_range_inverse;

    const char *unit_folder;
    VECTOR(const char *) folders;
    VECTOR(struct line_file) files;
    VECTOR(struct line_checkpoint) checkpoints;
    struct range_map ranges;
};

/* Returns false on damage, and keeps the rows before it. @unit_folder may be NULL. */
bool line_table_init(struct line_table *table, const struct unit_context *unit, uint64_t offset,
                     const char *unit_folder);
void line_table_deinit(struct line_table *table);

bool line_table_find(const struct line_table *table, uint64_t address, struct line_row *row);

/* Returns NULL if there is no such file. */
const char *line_table_path(struct line_table *table, uint64_t file, struct arena *arena);
