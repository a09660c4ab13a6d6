#include "lib/process/root_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int root_file_open_root(pid_t tid)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/root", tid);
    return open(path, O_PATH | O_CLOEXEC);
}

int root_file_find(int root_fd, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    long fd = syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
    if (fd < 0 && (errno == ENOSYS || errno == EPERM))
        return openat(root_fd, path + 1, O_PATH | O_CLOEXEC | O_NOFOLLOW);
    return (int)fd;
}

int root_file_reopen(int handle)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}
