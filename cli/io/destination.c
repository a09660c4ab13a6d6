#include "cli/io/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/hash.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"

enum {
    MAX_LINKS = 40,
    MAX_NAME_ATTEMPTS = 100,
};

int destination_stream(const char *path)
{
    if (text_equals(path, "-") || text_equals(path, "/dev/stdout"))
        return STDOUT_FILENO;
    if (text_equals(path, "/dev/stderr"))
        return STDERR_FILENO;
    if (!text_starts_with(path, "/dev/fd/") && !text_starts_with(path, "/proc/self/fd/"))
        return -1;
    const char *digits = strstr(path, "/fd/") + strlen("/fd/");
    char *end;
    long fd = strtol(digits, &end, 10);
    return end > digits && !*end && fd >= 0 && fd <= INT_MAX ? (int)fd : -1;
}

bool destination_is_special(const char *path)
{
    struct stat status;
    return destination_stream(path) >= 0 ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

static char *sibling_path(const char *path, const char *name)
{
    return string_format("%.*s%s", (int)(path_basename(path) - path), path, name);
}

/* Renaming over a symbolic link would replace the link, not its file, which need not exist yet. */
static char *follow_links(const char *path)
{
    char *target = string_copy(path);
    char link[PATH_MAX];
    ssize_t length;
    for (int i = 0; i < MAX_LINKS && (length = readlink(target, link, sizeof(link) - 1)) > 0; i++) {
        link[length] = '\0';
        SCOPED_FREE char *previous = target;
        target = link[0] == '/' ? string_copy(link) : sibling_path(previous, link);
    }
    return target;
}

static struct error *cannot_write(int code, const char *name)
{
    return error_from_errno(code, "cannot write %s", name);
}

/* In a sticky folder such as /tmp, only owners may rename over a file. */
static bool may_replace(const char *target, const struct stat *file)
{
    SCOPED_FREE char *path = sibling_path(target, ".");
    struct stat folder;
    uid_t user = geteuid();
    return user == 0 || file->st_uid == user || stat(path, &folder) != 0 || !(folder.st_mode & S_ISVTX) ||
           folder.st_uid == user;
}

static struct error *create_temporary(struct destination *destination, mode_t mode)
{
    for (uint64_t attempt = 0; attempt < MAX_NAME_ATTEMPTS; attempt++) {
        uint32_t unique = (uint32_t)hash_pair((uint64_t)clock_realtime() + attempt, (uint64_t)getpid());
        SCOPED_FREE char *name = string_format(".smolder-%08x", unique);
        SCOPED_FREE char *path = sibling_path(destination->target, name);
        destination->sink.fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (destination->sink.fd >= 0) {
            destination->temporary = TAKE(path);
            destination->owns_fd = true;
            return NULL;
        }
        if (errno != EEXIST)
            return cannot_write(errno, destination->name);
    }
    return cannot_write(EEXIST, destination->name);
}

static struct error *open_replacement(struct destination *destination, const char *path)
{
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (!exists && (errno != ENOENT || !*path))
        return cannot_write(errno, path);
    if (exists ? S_ISDIR(old.st_mode) : text_ends_with(path, "/"))
        return cannot_write(EISDIR, path);
    if (exists && access(path, W_OK) != 0)
        return cannot_write(errno, path);
    destination->target = follow_links(path);
    if (exists && !may_replace(destination->target, &old))
        return cannot_write(EACCES, path);
    TRY(create_temporary(destination, exists ? 0600 : 0666));
    if (exists) {
        /* Only root may give a file away. For others it is enough to keep the mode. */
        (void)!fchown(destination->sink.fd, old.st_uid, old.st_gid);
        fchmod(destination->sink.fd, old.st_mode & 0777);
    }
    return NULL;
}

struct error *destination_open(struct destination *destination, const char *path)
{
    *destination = (struct destination){.name = text_equals(path, "-") ? "to standard output" : path};
    sink_init_fd(&destination->sink, destination_stream(path));
    if (destination->sink.fd >= 0) {
        int flags = fcntl(destination->sink.fd, F_GETFL);
        return flags < 0 || (flags & O_ACCMODE) == O_RDONLY ? cannot_write(EBADF, destination->name) : NULL;
    }
    if (!destination_is_special(path))
        return open_replacement(destination, path);
    destination->sink.fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    destination->owns_fd = destination->sink.fd >= 0;
    return destination->owns_fd ? NULL : cannot_write(errno, path);
}

struct error *destination_check(const char *path)
{
    /* Opening a FIFO would wait for its reader, and closing it again would end the reader's input. */
    if (destination_stream(path) < 0 && destination_is_special(path))
        return access(path, W_OK) == 0 ? NULL : cannot_write(errno, path);
    SCOPED(destination_deinit) struct destination destination;
    return destination_open(&destination, path);
}

static void keep_old_file(const char *target)
{
    if (access(target, F_OK) != 0)
        return;
    SCOPED_FREE char *old = string_format("%s.old", target);
    unlink(old);
    if (link(target, old) != 0)
        rename(target, old);
}

struct error *destination_commit(struct destination *destination, bool keep_old)
{
    TRY(sink_flush(&destination->sink, destination->name));
    if (!destination->temporary)
        return NULL;
    /* Some file systems report a full disk only now. */
    if (fdatasync(destination->sink.fd) != 0 && errno != EINVAL)
        return cannot_write(errno, destination->name);
    if (keep_old)
        keep_old_file(destination->target);
    if (rename(destination->temporary, destination->target) != 0)
        return cannot_write(errno, destination->name);
    free(TAKE(destination->temporary));
    return NULL;
}

void destination_deinit(struct destination *destination)
{
    if (destination->owns_fd)
        close(destination->sink.fd);
    if (destination->temporary)
        unlink(destination->temporary);
    free(destination->temporary);
    free(destination->target);
    sink_deinit(&destination->sink);
}
