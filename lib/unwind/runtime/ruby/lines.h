/* An instruction sequence's table of lines, copied so that it still serves once the code is gone. */
#pragma once

#include "lib/unwind/target_memory.h"

struct ruby_lines {
    uint32_t code_size; /* In words. */
    uint32_t count;
    /* The index of ranks follows, and then each entry's line. */
};

/* Copies the table at @address for code of @code_size words. The caller frees it. It may be empty. */
struct ruby_lines *ruby_lines_read(struct target_memory *memory, uint64_t address, uint32_t code_size);

size_t ruby_lines_bytes(const struct ruby_lines *lines);

/* The line of the instruction that ends at @position, or 0. */
uint32_t ruby_lines_find(const struct ruby_lines *lines, uint32_t position);
