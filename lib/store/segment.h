/* The files of a history folder. They are named NUMBER-START.smol, and numbered in the order written. */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/units.h"
#include "lib/store/block.h"

#define SEGMENT_LOCK_NAME "lock"
#define SEGMENT_TEMPORARY_NAME "compacting.tmp"
#define SEGMENT_MODE 0640
#define SEGMENT_LENGTH (SECOND * 15 * 60) /* At most, but for one long window. */

struct segment {
    struct short_text name;
    uint64_t number;
    /* From segment_inspect(). */
    uint64_t size;
    struct span extent; /* Zeroes if no window can be read. */
    unsigned tier;
    bool finished; /* It has its end block. */
    bool torn;     /* It ends in bytes that are no block. */
    bool damaged;  /* Elsewhere. Only an unfinished segment is scanned for that. */
};

struct segment_list {
    struct segment *items;
    size_t count, capacity;
};

struct segment segment_create(uint64_t number, int64_t start);

/* Finds the names and numbers, oldest first. Other files are none of our business. */
struct error *segment_list_read(struct segment_list *list, int directory);
void segment_list_deinit(struct segment_list *list);

/* Opens the file and fills in the rest of @segment. The caller closes @file->fd, unless it fails. */
struct error *segment_inspect(struct segment *segment, int directory, struct smol_file *file);

/* Takes the writer's lock, which lasts until @fd is closed or its process dies. */
struct error *segment_folder_lock(int directory, int *fd);
bool segment_folder_is_locked(int directory);
