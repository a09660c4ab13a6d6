/* Preloaded into the profiler. Once the file "fail" exists, it refuses one CPU-wide event and deletes that.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

long syscall(long number, ...) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_perf_event_open && words[4] & PERF_FLAG_PID_CGROUP && unlink("fail") == 0) {
        errno = ENOMEM;
        return -1;
    }
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
