/* Text for each of some function names, as in the files of --nameattr and --cp. */
#pragma once

#include "lib/base/sink.h"
#include "lib/profile/string_table.h"

struct name_map {
    struct string_table names;
    VECTOR(char *) texts; /* By the id of the name. */
};

void name_map_init(struct name_map *map);
void name_map_deinit(struct name_map *map);

/* Returns NULL if @map, which may be NULL, has nothing for @name. */
const char *name_map_get(const struct name_map *map, const char *name);
void name_map_set(struct name_map *map, const char *name, const char *text);

/* A line holds the name, @separator and the text. Adding changes @line, and fails if it has no separator. */
bool name_map_add_line(struct name_map *map, char *line, const char *separator);
void name_map_write(const struct name_map *map, const char *separator, struct sink *sink);
