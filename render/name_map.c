#include "render/name_map.h"

void name_map_init(struct name_map *map)
{
    *map = (struct name_map){0};
    string_table_init(&map->names);
    vector_resize(&map->texts, 1);
}

void name_map_deinit(struct name_map *map)
{
    string_table_deinit(&map->names);
    vector_for_each (text, &map->texts)
        free(*text);
    vector_deinit(&map->texts);
}

const char *name_map_get(const struct name_map *map, const char *name)
{
    string_id id = map ? string_table_find(&map->names, name) : 0;
    return id ? map->texts.items[id] : NULL;
}

void name_map_set(struct name_map *map, const char *name, const char *text)
{
    string_id id = string_table_intern(&map->names, name, strlen(name));
    vector_resize(&map->texts, map->names.entries.count);
    free(map->texts.items[id]);
    map->texts.items[id] = string_copy(text);
}

/* A name may hold "->", as C++ operators do, but no tab. The text after it may hold tabs. */
static char *find_separator(char *line, const char *separator)
{
    char *found = strstr(line, separator);
    for (char *later; found && *separator != '\t' && (later = strstr(found + 1, separator));)
        found = later;
    return found;
}

bool name_map_add_line(struct name_map *map, char *line, const char *separator)
{
    char *end = find_separator(line, separator);
    if (!end)
        return false;
    *end = '\0';
    name_map_set(map, line, end + strlen(separator));
    return true;
}

void name_map_write(const struct name_map *map, const char *separator, struct sink *sink)
{
    for (string_id id = 1; id < map->texts.count; id++) {
        const char *name = map->names.entries.items[id].text;
        if (!strpbrk(name, "\r\n"))
            sink_printf(sink, "%s%s%s\n", name, separator, map->texts.items[id]);
    }
}
