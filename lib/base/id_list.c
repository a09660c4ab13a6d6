#include "lib/base/id_list.h"

#include <ctype.h>
#include <errno.h>

#include "lib/base/file.h"
#include "lib/base/scope.h"

enum {
    MAX_CPU = 65535
};

static size_t position_of(const struct id_list *list, int id)
{
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (list->items[middle] < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool id_list_has(const struct id_list *list, int id)
{
    size_t at = position_of(list, id);
    return at < list->count && list->items[at] == id;
}

bool id_list_add(struct id_list *list, int id)
{
    if (id_list_has(list, id))
        return false;
    size_t at = position_of(list, id);
    vector_push(list, id);
    memmove(list->items + at + 1, list->items + at, (list->count - 1 - at) * sizeof(int));
    list->items[at] = id;
    return true;
}

void id_list_deinit(struct id_list *list)
{
    vector_deinit(list);
}

static long read_cpu(const char **text)
{
    if (!isdigit((unsigned char)**text))
        return -1;
    char *end;
    long cpu = strtol(*text, &end, 10);
    *text = end + strspn(end, " \n");
    return cpu <= MAX_CPU ? cpu : -1;
}

/* Reads "3" or "0-3", up to a comma or the end. */
static bool read_cpu_range(const char **text, long *first, long *last)
{
    *first = *last = read_cpu(text);
    if (**text == '-') {
        ++*text;
        *last = read_cpu(text);
    }
    return *first >= 0 && *last >= *first && (!**text || **text == ',');
}

bool cpu_list_names(const char *text, long cpu)
{
    bool found = false;
    long first, last;
    for (const char *at = text; read_cpu_range(&at, &first, &last); at += 1 + strspn(at + 1, " ")) {
        found |= first <= cpu && cpu <= last;
        if (!*at)
            return found;
    }
    return false;
}

struct error *id_list_parse_cpus(struct id_list *list, const char *text)
{
    for (const char *at = text;; at += 1 + strspn(at + 1, " ")) {
        long first, last;
        if (!read_cpu_range(&at, &first, &last))
            return error_remedy(error_usage("'%s' is not a list of CPUs", text), "Write it like 0-3,8.");
        for (long cpu = first; cpu <= last; cpu++)
            id_list_add(list, (int)cpu);
        if (!*at)
            return NULL;
    }
}

struct error *id_list_read_cpus(struct id_list *list, const char *state)
{
    SCOPED_FREE char *path = string_format("/sys/devices/system/cpu/%s", state);
    SCOPED_FREE char *text = file_read_all(path, 1 << 20, NULL);
    if (!text)
        return error_remedy(error_from_errno(errno, "cannot read %s", path), "Mount sysfs at /sys.");
    return id_list_parse_cpus(list, text);
}

void id_list_read_directory(struct id_list *list, const char *directory)
{
    SCOPED_DIR DIR *stream = opendir(directory);
    for (struct dirent *entry; stream && (entry = readdir(stream));)
        if (isdigit((unsigned char)entry->d_name[0]))
            id_list_add(list, (int)strtol(entry->d_name, NULL, 10));
}
