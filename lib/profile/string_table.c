#include "lib/profile/string_table.h"

void string_table_init(struct string_table *table)
{
    *table = (struct string_table){0};
    vector_push(&table->entries, (struct string_entry){"", 0});
}

void string_table_deinit(struct string_table *table)
{
    vector_deinit(&table->entries);
    hash_index_deinit(&table->index);
    arena_deinit(&table->arena);
}

static string_id find(const struct string_table *table, const void *bytes, size_t length,
                      struct hash_probe *probe)
{
    *probe = hash_index_probe(&table->index, hash_bytes(bytes, length));
    for (string_id id; hash_probe_next(probe, &id);) {
        const struct string_entry *entry = &table->entries.items[id];
        if (entry->length == length && memcmp(entry->text, bytes, length) == 0)
            return id;
    }
    return 0;
}

string_id string_table_intern(struct string_table *table, const void *bytes, size_t length)
{
    if (!length)
        return 0;
    struct hash_probe probe;
    string_id id = find(table, bytes, length, &probe);
    if (id)
        return id;
    id = (string_id)table->entries.count;
    vector_push(&table->entries, (struct string_entry){arena_copy(&table->arena, bytes, length), length});
    hash_index_insert(&table->index, &probe, id);
    return id;
}

string_id string_table_find(const struct string_table *table, const char *text)
{
    struct hash_probe probe;
    return find(table, text, strlen(text), &probe);
}

size_t string_table_memory(const struct string_table *table)
{
    return table->arena.size + table->entries.capacity * sizeof(struct string_entry) +
           table->index.mask * sizeof(struct hash_slot);
}
