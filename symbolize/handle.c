#include "symbolize/handle.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "lib/base/deadline.h"
#include "lib/base/memory.h"
#include "lib/base/scope.h"

static bool known_status(int fd, struct statx *status)
{
    return fd >= 0 && statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, status) == 0;
}

/* A file's owner chooses its dates, so this may wrap. */
static int64_t nanoseconds(struct statx_timestamp time)
{
    return (int64_t)((uint64_t)time.tv_sec * SECOND + time.tv_nsec);
}

struct file_version file_version_of(int fd)
{
    struct statx status;
    if (!known_status(fd, &status))
        return (struct file_version){0};
    return (struct file_version){makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino,
                                 status.stx_size, nanoseconds(status.stx_mtime),
                                 nanoseconds(status.stx_ctime)};
}

bool file_is_deleted(int fd)
{
    struct statx status;
    return known_status(fd, &status) && !status.stx_nlink;
}

bool file_version_equals(struct file_version left, struct file_version right)
{
    return memcmp(&left, &right, sizeof(left)) == 0;
}

static bool is_handle(int fd)
{
    return fcntl(fd, F_GETFL) & O_PATH;
}

static int open_again(int fd, int flags)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return open(path, flags | O_CLOEXEC);
}

int handle_create(int fd)
{
    if (fd < 0)
        return -1;
    int handle = is_handle(fd) ? -1 : open_again(fd, O_PATH);
    return handle < 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : handle;
}

void handle_close(int handle)
{
    if (handle >= 0)
        deadline_close(deadline_file_system_of(handle), handle);
}

static bool replace(int fd, int flags)
{
    SCOPED_FD int other = open_again(fd, flags);
    return other >= 0 && dup3(other, fd, O_CLOEXEC) >= 0;
}

void handle_park(int fd)
{
    if (fd >= 0 && !is_handle(fd))
        replace(fd, O_PATH);
}

bool handle_wake(int fd)
{
    return fd < 0 || !is_handle(fd) || replace(fd, O_RDONLY | O_NONBLOCK);
}

struct opening {
    int fd, error;
};

static void run_opening(void *context)
{
    struct opening *opening = context;
    opening->error = handle_wake(opening->fd) ? 0 : errno;
}

static void discard_opening(void *context)
{
    scope_close(&((struct opening *)context)->fd);
    free(context);
}

int handle_open(int handle)
{
    int fd = fcntl(handle, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    struct opening *opening = memory_allocate(1, sizeof(*opening));
    opening->fd = fd;
    if (!deadline_call(deadline_file_system_of(fd), DEADLINE_PATIENT, run_opening, discard_opening,
                       opening)) {
        errno = ETIMEDOUT;
        return -1;
    }
    int error = opening->error;
    free(opening);
    if (error)
        scope_close(&fd);
    errno = error;
    return fd;
}
