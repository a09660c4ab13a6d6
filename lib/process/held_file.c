#include "lib/process/held_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/vfs.h>

#include "lib/base/memory.h"
#include "lib/base/scope.h"
#include "lib/process/root_file.h"

#define ZFS_MAGIC 0x2fc12fc1

static enum file_medium medium_of(uint32_t type)
{
    switch (type) {
    case TMPFS_MAGIC:
    case RAMFS_MAGIC:
    case HUGETLBFS_MAGIC:
        return MEDIUM_MEMORY;
    case EXT4_SUPER_MAGIC:
    case XFS_SUPER_MAGIC:
    case BTRFS_SUPER_MAGIC:
    case F2FS_SUPER_MAGIC:
        return MEDIUM_DISK;
    case OVERLAYFS_SUPER_MAGIC:
    case SQUASHFS_MAGIC:
    case EROFS_SUPER_MAGIC_V1:
    case ZFS_MAGIC:
        return MEDIUM_LOCAL;
    default:
        return MEDIUM_REMOTE;
    }
}

struct held_file held_file_adopt(int fd)
{
    if (fd < 0)
        return HELD_FILE_NONE;
    struct statfs system;
    uint32_t type = fstatfs(fd, &system) == 0 ? (uint32_t)system.f_type : 0;
    struct held_file file = {fd, medium_of(type), type == BTRFS_SUPER_MAGIC, deadline_file_system_of(fd)};
    if (!held_file_is_open(&file)) {
        file.fd = root_file_handle_of(fd);
        close(fd);
    }
    return file;
}

void held_file_close(struct held_file *file)
{
    if (file->medium == MEDIUM_MEMORY)
        scope_close(&file->fd);
    else
        deadline_close(file->resource, take_fd(&file->fd));
}

int held_file_stat(const struct held_file *file, int64_t timeout, struct stat *status)
{
    bool worked = held_file_is_open(file) ? fstat(file->fd, status) == 0
                                          : deadline_stat(file->resource, timeout, file->fd, status);
    return worked ? 0 : errno;
}

struct read_job {
    struct held_file file; /* Borrowed: once it is abandoned, the job is past its last use of the handle. */
    uint64_t offset;
    size_t size;
    int error;
    char bytes[];
};

static int read_some(int fd, char *bytes, size_t *size, uint64_t offset)
{
    size_t done = 0;
    for (ssize_t count = 1; count && done < *size; done += (size_t)count) {
        count = TEMP_FAILURE_RETRY(pread(fd, bytes + done, *size - done, (off_t)(offset + done)));
        if (count < 0)
            return errno;
    }
    *size = done;
    return 0;
}

static void run_read(void *context)
{
    struct read_job *job = context;
    SCOPED_FD int opened = held_file_is_open(&job->file) ? -1 : root_file_reopen(job->file.fd);
    int fd = held_file_is_open(&job->file) ? job->file.fd : opened;
    if (fd < 0)
        job->error = errno;
    else if (!deadline_step(job->file.resource))
        job->error = ETIMEDOUT;
    else
        job->error = read_some(fd, job->bytes, &job->size, job->offset);
}

int held_file_read_some(const struct held_file *file, int64_t timeout, void *bytes, size_t *size,
                        uint64_t offset)
{
    if (*size > INT64_MAX || offset > INT64_MAX - *size)
        return ENODATA;
    if (file->medium == MEDIUM_MEMORY)
        return read_some(file->fd, bytes, size, offset);
    if (file->medium == MEDIUM_DISK &&
        preadv2(file->fd, &(struct iovec){bytes, *size}, 1, (off_t)offset, RWF_NOWAIT) == (ssize_t)*size)
        return 0;
    struct read_job *job = memory_resize(NULL, 1, sizeof(*job) + *size);
    *job = (struct read_job){.file = *file, .offset = offset, .size = *size};
    if (!deadline_call(file->resource, timeout, run_read, free, job))
        return ETIMEDOUT;
    int error = job->error;
    if (!error && job->size)
        memcpy(bytes, job->bytes, job->size);
    *size = job->size;
    free(job);
    return error;
}

int held_file_read(const struct held_file *file, int64_t timeout, void *bytes, size_t size, uint64_t offset)
{
    size_t count = size;
    int error = held_file_read_some(file, timeout, bytes, &count, offset);
    return error || count == size ? error : ENODATA;
}

struct open_job {
    int handle, fd, error;
};

static void run_open(void *context)
{
    struct open_job *job = context;
    job->fd = root_file_reopen(job->handle);
    job->error = job->fd < 0 ? errno : 0;
}

static void discard_open(void *context)
{
    scope_close(&((struct open_job *)context)->fd);
    free(context);
}

int held_file_open(const struct held_file *file, int64_t timeout, int *fd)
{
    *fd = -1;
    if (held_file_is_open(file)) {
        *fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
        return *fd < 0 ? errno : 0;
    }
    struct open_job *job = memory_allocate(1, sizeof(*job));
    *job = (struct open_job){.handle = file->fd, .fd = -1};
    if (!deadline_call(file->resource, timeout, run_open, discard_open, job))
        return ETIMEDOUT;
    int error = job->error;
    *fd = job->fd;
    free(job);
    return error;
}
