/*
 * A string table gives each distinct run of bytes a small id. Id 0 is the empty string.
 * The bytes never move, are aligned to 8, and have a NUL after them.
 */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/hash_index.h"
#include "lib/base/vector.h"

typedef uint32_t string_id;

struct string_entry {
    const char *text;
    size_t length;
};

struct string_table {
    VECTOR(struct string_entry) entries;
    struct hash_index index;
    struct arena arena;
};

void string_table_init(struct string_table *table);
void string_table_deinit(struct string_table *table);

/* Returns the id of @bytes, adding them if new. */
string_id string_table_intern(struct string_table *table, const void *bytes, size_t length);

/* Returns the id of @text, or 0 if the table lacks it. */
string_id string_table_find(const struct string_table *table, const char *text);

size_t string_table_memory(const struct string_table *table);
