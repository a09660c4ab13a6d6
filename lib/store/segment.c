#include "lib/store/segment.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"

struct segment segment_create(uint64_t number, int64_t start)
{
    struct segment segment = {.number = number};
    struct tm utc;
    int length = snprintf(segment.name.text, sizeof(segment.name.text), "%08" PRIu64 "-", number);
    strftime(segment.name.text + length, sizeof(segment.name.text) - length, "%Y%m%dT%H%M%SZ.smol",
             gmtime_r(&(time_t){start / SECOND}, &utc));
    return segment;
}

static bool parse_name(const char *name, struct segment *segment)
{
    char *end;
    *segment = (struct segment){.number = strtoull(name, &end, 10)};
    if (!isdigit((unsigned char)*name) || strlen(name) >= sizeof(segment->name.text) ||
        fnmatch("-????????T??????Z.smol", end, 0) != 0)
        return false;
    strcpy(segment->name.text, name);
    return true;
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(((const struct segment *)left)->number, ((const struct segment *)right)->number);
}

struct error *segment_list_read(struct segment_list *list, int directory)
{
    SCOPED_FD int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    SCOPED_DIR DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return error_from_errno(errno, "cannot list it");
    take_fd(&fd);
    struct segment segment;
    for (struct dirent *entry; (entry = readdir(listing));)
        if (parse_name(entry->d_name, &segment))
            vector_push(list, segment);
    vector_sort(list, compare_numbers);
    /* A listing may show a name twice if compaction replaces the file meanwhile. */
    size_t kept = 0;
    vector_for_each (listed, list)
        if (!kept || strcmp(listed->name.text, list->items[kept - 1].name.text) != 0)
            list->items[kept++] = *listed;
    list->count = kept;
    return NULL;
}

void segment_list_deinit(struct segment_list *list)
{
    vector_deinit(list);
}

struct error *segment_inspect(struct segment *segment, int directory, struct smol_file *file)
{
    SCOPED_FD int fd = openat(directory, segment->name.text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_from_errno(errno, "cannot open it");
    if (!S_ISREG(status.st_mode))
        return error_create("it is not a regular file");
    segment->size = (uint64_t)status.st_size;
    *file = (struct smol_file){.fd = fd, .size = segment->size};
    struct block end;
    segment->finished = block_read_end(file, &end);
    if (segment->finished) {
        segment->extent = end.span;
        segment->tier = end.tier;
    } else {
        SCOPED(block_list_deinit) struct block_list list;
        TRY(block_list_scan(&list, file));
        segment->extent = list.extent;
        segment->torn = list.sound_size < file->size;
        segment->damaged = list.damaged_bytes || (!list.sound_size && file->size >= SMOL_HEADER_SIZE);
    }
    take_fd(&fd);
    return NULL;
}

struct error *segment_folder_lock(int directory, int *fd)
{
    /* Only a writable descriptor can take this lock, and a reader can test it without taking it. */
    struct flock lock = {.l_type = F_WRLCK};
    *fd = openat(directory, SEGMENT_LOCK_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, SEGMENT_MODE);
    if (*fd < 0)
        return error_from_errno(errno, "cannot create its lock file");
    if (fcntl(*fd, F_OFD_SETLK, &lock) == 0)
        return NULL;
    if (errno != EAGAIN && errno != EACCES)
        return error_from_errno(errno, "cannot lock it");
    struct error *error = error_create("another smolderd is already using it");
    error->code = EBUSY;
    return error_remedy(error, "Stop that one first, or give this one its own --state-dir and --socket.");
}

bool segment_folder_is_locked(int directory)
{
    SCOPED_FD int fd = openat(directory, SEGMENT_LOCK_NAME, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct flock lock = {.l_type = F_RDLCK};
    return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
