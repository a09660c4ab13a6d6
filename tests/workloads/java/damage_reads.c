/* Preloaded into the profiler, it damages what that reads from other processes, once it is under way. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

ssize_t process_vm_readv(pid_t pid, const struct iovec *to, unsigned long to_count, const struct iovec *from,
                         unsigned long from_count, unsigned long flags)
{
    static long reads;
    ssize_t count = syscall(SYS_process_vm_readv, pid, to, to_count, from, from_count, flags);
    if (count > 0 && ++reads > 10000 && random() % 50 == 0)
        for (ssize_t i = 0; i <= count / 16; i++)
            ((char *)to->iov_base)[random() % count] = (char)random();
    return count;
}
