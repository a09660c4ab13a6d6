#include "daemon/pipeline/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define TEMPORARY_NAME "unfinished"

enum {
    MAX_FILE_BYTES = 64 << 20 /* Far more than a backlog keeps. */
};

static struct short_text file_name(int number)
{
    struct short_text name;
    snprintf(name.text, sizeof(name.text), "%010d.smol", number);
    return name;
}

/* The socket may be in /tmp, where anyone could have made the folder. Returns -1 with errno set. */
static int open_folder(const char *spool)
{
    SCOPED_FD int fd = open(spool, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return -1;
    if (status.st_uid == geteuid())
        return take_fd(&fd);
    errno = EPERM;
    return -1;
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const int *)left, *(const int *)right);
}

struct error *spool_list(const char *spool, struct id_list *numbers)
{
    SCOPED_FD int folder = open_folder(spool);
    SCOPED_DIR DIR *listing = folder < 0 ? NULL : fdopendir(folder);
    if (!listing)
        return errno == ENOENT ? NULL
                               : error_remedy(error_from_errno(errno, "cannot read the windows in %s", spool),
                                              "It must be a folder that belongs to the daemon's user.");
    take_fd(&folder);
    for (struct dirent *entry; (entry = readdir(listing));) {
        int number = (int)strtol(entry->d_name, NULL, 10);
        if (text_equals(entry->d_name, file_name(number).text))
            vector_push(numbers, number);
    }
    vector_sort(numbers, compare_numbers);
    return NULL;
}

struct error *spool_read(const char *spool, int number, struct unsaved_window *packed)
{
    struct short_text name = file_name(number);
    SCOPED_FREE char *path = string_format("%s/%s", spool, name.text);
    SCOPED_FD int folder = open_folder(spool);
    SCOPED_FD int fd = folder < 0 ? -1 : openat(folder, name.text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(errno, "cannot open %s", path);
    size_t size;
    SCOPED_FREE char *bytes = file_read_rest(fd, MAX_FILE_BYTES, &size);
    return bytes ? unsaved_window_from_file(bytes, size, path, packed)
                 : error_from_errno(errno, "cannot read %s", path);
}

/* Returns 0 or an errno. */
static int replace_file(int folder, const char *name, const struct unsaved_window *packed)
{
    SCOPED_FD int fd =
        openat(folder, TEMPORARY_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    int code = fd < 0 ? errno : file_write_all(fd, packed->bytes, packed->size);
    if (!code && renameat(folder, TEMPORARY_NAME, folder, name) != 0)
        code = errno;
    if (code)
        unlinkat(folder, TEMPORARY_NAME, 0);
    return code;
}

struct error *spool_write(const char *spool, int number, const struct unsaved_window *packed)
{
    SCOPED_FD int folder = mkdir(spool, 0700) == 0 || errno == EEXIST ? open_folder(spool) : -1;
    int code = folder < 0 ? errno : replace_file(folder, file_name(number).text, packed);
    return code ? error_remedy(error_from_errno(code, "cannot keep unsaved windows in %s", spool),
                               "A restart would lose them. Put --socket in a folder of the daemon's own, on "
                               "another file system than --state-dir.")
                : NULL;
}

void spool_remove(const char *spool, int number)
{
    SCOPED_FD int folder = open_folder(spool);
    if (folder >= 0 && unlinkat(folder, file_name(number).text, 0) == 0)
        rmdir(spool); /* It fails unless that was the last. */
}
