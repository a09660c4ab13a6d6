/*
 * The names and stacks of one file, as a reader holds them: in a profile that has no indexes and no
 * rows, so that a profile_copier can take out what is needed. Its ids are the file's, moved up to
 * make room for the stand-ins that take the place of whatever a damaged block defined.
 */
#pragma once

#include "lib/store/block.h"

enum table {
    TABLE_STRINGS,
    TABLE_LABEL_SETS,
    TABLE_MODULES,
    TABLE_FRAMES,
    TABLE_STACKS,
    TABLE_COUNT,
};

enum {
    /* Our ids in every table. Only the strings use the second: a lost set of labels becomes a comm. */
    ID_DAMAGED = 1,
    ID_COMM = 2,
    ID_SHIFT = 2,
};

struct file_tables {
    struct profile profile;
    size_t counts[TABLE_COUNT]; /* One more than the last file id. */
    uint64_t lost_bytes;        /* Of blocks that may have defined ids. Without any, every id must exist. */
    uint64_t stand_ins;
};

void file_tables_init(struct file_tables *tables);
void file_tables_deinit(struct file_tables *tables);

/*
 * Each adds one part of a tables block, or returns false if it is damaged, in which case the
 * entries before the fault stay. All names come before any stacks.
 */
bool file_tables_add_names(struct file_tables *tables, struct cursor summary);
bool file_tables_add_stacks(struct file_tables *tables, struct cursor detail);

/* Returns our id for a file's @id, or fails @section if there is none. */
static inline uint32_t file_tables_resolve(const struct file_tables *tables, enum table table, uint64_t id,
                                           struct cursor *section)
{
    if (id < tables->counts[table])
        return id ? id + ID_SHIFT : 0;
    if (!tables->lost_bytes)
        cursor_fail(section);
    return ID_DAMAGED;
}
