/*
 * Go's runtime walks and names its own stacks, so every Go binary carries a table of its functions,
 * stripped or not (.gopclntab). For each address it gives the function, the depth of its frame, the
 * line and the inlined calls. This reads the formats of Go 1.18 and later, in 64-bit files.
 *
 * The table stays in the file, is read with pread and is never trusted.
 */
#pragma once

#include "lib/base/arena.h"
#include "lib/elf/image.h"

struct go_table {
    const struct elf_image *image;
    uint32_t function_count; /* 0 if there is no table, or it is of an unknown format. */
    bool is_since_1_20;
    uint8_t instruction_size;
    /* ELF addresses. */
    uint64_t text, text_end;
    uint64_t names, units, files, values, functions, function_data;
};

enum {
    GO_FUNCTION_IS_OUTERMOST = 1,
    GO_FUNCTION_SETS_STACK = 2, /* It writes to the stack pointer, so its depths may not hold. */
    GO_FUNCTION_IS_ASSEMBLY = 4,
    GO_NAME_MAX = 4096,
};

struct go_function {
    uint32_t position;
    uint64_t start, end; /* With the padding after it. */
    uint8_t flags;
    /* Offsets into the table's parts. */
    uint32_t name, unit, depths, files, lines, inline_positions, inline_tree;
};

/* Whether Go's linker made any of @image. It takes two small reads. */
bool go_table_is_expected(const struct elf_image *image);

/* @image must outlive the table, which holds no memory. */
void go_table_init(struct go_table *table, const struct elf_image *image);

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function);
bool go_table_function_at(const struct go_table *table, uint32_t position, struct go_function *function);

/* A longer name is cut short. */
bool go_function_name(const struct go_table *table, const struct go_function *function,
                      char name[GO_NAME_MAX]);

/* How far the stack pointer is below the return address at @address, or a negative number. */
int32_t go_function_depth(const struct go_table *table, const struct go_function *function, uint64_t address);

struct go_source_frame {
    const char *name, *file; /* The file may be NULL. */
    uint32_t line;
};

/*
 * Fills @frames with the function at @address and the calls inlined there, outermost first, and
 * returns their count. That is 0 if it is not Go code, or the table is damaged.
 */
size_t go_table_describe(const struct go_table *table, uint64_t address, struct go_source_frame *frames,
                         size_t capacity, struct arena *strings);
