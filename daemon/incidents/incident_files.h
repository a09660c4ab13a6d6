/*
 * Each incident is two files in the folder "incidents" below the state directory: NAME.smol, and
 * NAME.txt with its report, whose first line sums it up. NAME is when it began, in UTC.
 */
#pragma once

#include "lib/base/sink.h"
#include "lib/base/units.h"
#include "lib/base/vector.h"

struct incident_entry {
    struct short_text name;
    int64_t began;
    uint64_t bytes;
    bool has_profile;
    char summary[256];
};

struct incident_list {
    struct incident_entry *items;
    size_t count, capacity;
};

struct short_text incident_name(int64_t began);

/* Returns NULL if @name is not an incident's. The caller frees the path. */
char *incident_path(const char *state_directory, const char *name, const char *extension);

/* Replaces the file atomically, with the content of the memory sink @content. */
struct error *incident_write(const char *state_directory, const char *name, const char *extension,
                             const struct sink *content);

/* Oldest first. */
void incident_list_init(struct incident_list *list, const char *state_directory);
void incident_list_deinit(struct incident_list *list);

/* Deletes the oldest until they all fit in @max_bytes, but never the newest report. */
void incident_trim(const char *state_directory, uint64_t max_bytes);
