/* Reads the names in one process's Ruby objects: strings, symbols and classes. */
#pragma once

#include "lib/unwind/runtime/ruby/binary.h"

enum {
    RUBY_TEXT_MAX = 1024
};

struct ruby_heap {
    struct target_memory *memory;
    const struct ruby_binary *binary;
    uint64_t bias;
    uint64_t symbol_table, shapes; /* Addresses, or 0 until they are found. */
};

struct ruby_text {
    struct ruby_span span;
    char bytes[RUBY_TEXT_MAX]; /* It ends in a NUL. A longer text is not read. */
};

/* Like the reader, it takes a pair of paths for the first of them. */
bool ruby_heap_string(struct ruby_heap *heap, uint64_t string, struct ruby_text *text);

/* Whether the reader would have given @text that @stamp. */
bool ruby_text_has_stamp(const struct ruby_text *text, uint64_t seed, uint32_t stamp);

bool ruby_heap_symbol(struct ruby_heap *heap, uint64_t id, struct ruby_text *text);

/*
 * Gives the name of the class or module @owner, or of the one whose singleton class it is. Returns what
 * stands between that and a method's name, "#" or ".", or NULL if it has no lasting name.
 */
const char *ruby_heap_owner(struct ruby_heap *heap, uint64_t owner, struct ruby_text *text);
