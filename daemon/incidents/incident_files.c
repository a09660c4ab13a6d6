#include "daemon/incidents/incident_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"

#define NAME_FORMAT "%Y%m%dT%H%M%SZ"

/* status reads them all. */
enum {
    MAX_INCIDENTS = 200
};

struct short_text incident_name(int64_t began)
{
    struct short_text name;
    struct tm parts;
    strftime(name.text, sizeof(name.text), NAME_FORMAT, gmtime_r(&(time_t){began / SECOND}, &parts));
    return name;
}

/* Returns 0 unless @name is exactly what incident_name() gives. */
static int64_t parse_name(const char *name)
{
    struct tm parts = {0};
    if (!strptime(name, NAME_FORMAT, &parts) || parts.tm_year < 70 || parts.tm_year > 300)
        return 0;
    int64_t began = timegm(&parts) * SECOND;
    return text_equals(name, incident_name(began).text) ? began : 0;
}

char *incident_path(const char *state_directory, const char *name, const char *extension)
{
    return parse_name(name) ? string_format("%s/incidents/%s%s", state_directory, name, extension) : NULL;
}

struct error *incident_write(const char *state_directory, const char *name, const char *extension,
                             const struct sink *content)
{
    SCOPED_FREE char *folder = string_format("%s/incidents", state_directory);
    SCOPED_FREE char *temporary = string_format("%s/.unfinished", folder);
    SCOPED_FREE char *path = string_format("%s/%s%s", folder, name, extension);
    mkdir(folder, 0750);
    SCOPED_FD int fd = open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0640);
    int code = fd < 0 ? errno : file_write_all(fd, content->bytes, content->length);
    if (!code && (fsync(fd) != 0 || rename(temporary, path) != 0))
        code = errno;
    if (!code)
        return NULL;
    unlink(temporary);
    return error_from_errno(code, "cannot save the incident %s", path);
}

static uint64_t size_of(const char *state_directory, const char *name, const char *extension)
{
    SCOPED_FREE char *path = incident_path(state_directory, name, extension);
    struct stat status;
    return stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}

static int compare_entries(const void *left, const void *right)
{
    return COMPARE(((const struct incident_entry *)left)->began,
                   ((const struct incident_entry *)right)->began);
}

void incident_list_init(struct incident_list *list, const char *state_directory)
{
    *list = (struct incident_list){0};
    SCOPED_FREE char *folder = string_format("%s/incidents", state_directory);
    SCOPED_DIR DIR *stream = opendir(folder);
    for (struct dirent *file; stream && (file = readdir(stream));) {
        if (!text_ends_with(file->d_name, ".txt"))
            continue;
        SCOPED_FREE char *name = memory_copy(file->d_name, strlen(file->d_name) - strlen(".txt"));
        SCOPED_FREE char *path = incident_path(state_directory, name, ".txt");
        SCOPED_FILE FILE *report = path ? fopen(path, "re") : NULL;
        struct incident_entry entry = {.began = parse_name(name)};
        if (!report || !fgets(entry.summary, sizeof(entry.summary), report))
            continue;
        entry.summary[strcspn(entry.summary, "\n")] = '\0';
        entry.name = incident_name(entry.began);
        uint64_t profile_bytes = size_of(state_directory, name, ".smol");
        entry.has_profile = profile_bytes;
        entry.bytes = profile_bytes + size_of(state_directory, name, ".txt");
        vector_push(list, entry);
    }
    vector_sort(list, compare_entries);
}

void incident_list_deinit(struct incident_list *list)
{
    vector_deinit(list);
}

static void delete_file(const char *state_directory, const char *name, const char *extension)
{
    SCOPED_FREE char *path = incident_path(state_directory, name, extension);
    unlink(path);
}

void incident_trim(const char *state_directory, uint64_t max_bytes)
{
    SCOPED(incident_list_deinit) struct incident_list list;
    incident_list_init(&list, state_directory);
    uint64_t total = 0;
    vector_for_each (entry, &list)
        total += entry->bytes;
    for (size_t i = 0; i < list.count && (total > max_bytes || list.count - i > MAX_INCIDENTS); i++) {
        delete_file(state_directory, list.items[i].name.text, ".smol");
        if (i + 1 < list.count)
            delete_file(state_directory, list.items[i].name.text, ".txt");
        total -= list.items[i].bytes;
    }
}
