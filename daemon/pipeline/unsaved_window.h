/*
 * A whole window that history does not have yet. Most are saved at once. One that has to wait is packed as a
 * .smol file in memory, which is far smaller.
 */
#pragma once

#include "lib/store/smol.h"

struct unsaved_window {
    struct span span;
    bool has_rows;
    struct profile *profile; /* Or NULL if it is packed. */
    char *bytes;
    size_t size;
};

struct unsaved_list {
    struct unsaved_window *items;
    size_t count, capacity;
};

/* Takes over @profile. */
struct unsaved_window unsaved_window_adopt(struct profile *profile);
struct unsaved_window unsaved_window_pack(const struct profile *profile);

/* Checks the @bytes of the file at @path, and copies them as they are. */
struct error *unsaved_window_from_file(const char *bytes, size_t size, const char *path,
                                       struct unsaved_window *window);

void unsaved_window_deinit(struct unsaved_window *window);
void unsaved_list_deinit(struct unsaved_list *list);

/* Its own profile, or else @scratch, which must be new. */
const struct profile *unsaved_window_unpack(const struct unsaved_window *window, struct profile *scratch);

/* A copy that is quick to make, and enough to read @selection from. */
struct unsaved_window unsaved_window_copy(const struct unsaved_window *window,
                                          const struct smol_selection *selection);

/* Adds to @profile what such a @copy holds of that @selection. */
struct error *unsaved_window_read(const struct unsaved_window *copy, const struct smol_selection *selection,
                                  struct profile *profile);
