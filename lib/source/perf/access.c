#include "lib/source/perf/access.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/base/units.h"

int perf_open(struct kernel_access kernel, const struct perf_request *request)
{
    if (kernel.open)
        return kernel.open(kernel.context, request);
    bool by_cgroup = request->cgroup_fd >= 0;
    struct perf_event_attr attributes = request->attributes;
    long fd = syscall(SYS_perf_event_open, &attributes, by_cgroup ? request->cgroup_fd : request->tid,
                      request->cpu, -1, PERF_FLAG_FD_CLOEXEC | (by_cgroup ? PERF_FLAG_PID_CGROUP : 0));
    return fd < 0 ? -errno : (int)fd;
}

bool has_capability(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {{0}};
    return syscall(SYS_capget, &header, data) == 0 &&
           (data[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

int perf_paranoia(void)
{
    return (int)file_read_number("/proc/sys/kernel/perf_event_paranoid", 2);
}

long long perf_highest_rate(void)
{
    return file_read_number("/proc/sys/kernel/perf_event_max_sample_rate", 100000);
}

size_t perf_longest_chain(void)
{
    return (size_t)file_read_number("/proc/sys/kernel/perf_event_max_stack", PERF_MAX_STACK_DEPTH);
}

static uint64_t soft_limit(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : 0;
}

static struct error *explain_denial(const struct perf_request *request)
{
    int paranoia = perf_paranoia();
    bool cpu_wide = request->tid < 0;
    if (paranoia > 2 && !has_capability(CAP_SYS_ADMIN))
        return error_remedy(
            error_create("cannot sample: kernel.perf_event_paranoid is %d, which allows only root", paranoia),
            "Run with sudo, or let users sample %s: sudo sysctl kernel.perf_event_paranoid=%d",
            cpu_wide ? "the whole system" : "their own processes", cpu_wide ? 0 : 2);

    bool privileged = has_capability(CAP_SYS_ADMIN) || has_capability(CAP_PERFMON);
    if (cpu_wide && paranoia > 0 && !privileged)
        return error_remedy(
            error_create("cannot sample whole CPUs: kernel.perf_event_paranoid is %d", paranoia),
            "Run with sudo, or sample your own process with -p PID or -- COMMAND.");

    if (!cpu_wide && !privileged && request->tid != getpid()) {
        SCOPED_FREE char *path = string_format("/proc/%d", request->tid);
        struct stat status;
        bool foreign = stat(path, &status) == 0 && status.st_uid != geteuid();
        return error_remedy(
            error_create("cannot sample process %d: %s", request->tid,
                         foreign ? "it belongs to another user" : "it is protected from tracing"),
            "Run with sudo, or ask the daemon: smolder query -p %d --since 1m", request->tid);
    }
    return error_remedy(error_create("cannot sample: a security policy forbids perf_event_open"),
                        "Run with sudo. In a container, add the SYS_ADMIN capability and allow\n"
                        "perf_event_open in its seccomp profile, or run Smolder on the host.");
}

static struct error *explain(const struct perf_request *request, int code)
{
    /* The kernel hands this controller down only once some other one has been turned on. */
    if (code == ENOENT && request->cgroup_fd >= 0)
        return error_remedy(error_create("cannot sample the cgroup: it lacks the perf_event controller"),
                            "Turn on any controller, which brings that one with it:\n"
                            "echo +pids | sudo tee /sys/fs/cgroup/cgroup.subtree_control");
    switch (code) {
    case EACCES:
    case EPERM:
        return explain_denial(request);
    case ESRCH:
        return error_remedy(error_create("cannot sample process %d: it has exited", request->tid),
                            "Find a running one with ps or pgrep.");
    case EMFILE:
        return error_remedy(
            error_create("cannot open an event for each thread on each CPU: the limit on open "
                         "files (ulimit -n) is %llu",
                         (unsigned long long)soft_limit(RLIMIT_NOFILE)),
            "Raise that limit, choose fewer threads with -t, or run with sudo and --cpu-wide.");
    case ENOSYS:
        return error_remedy(error_create("cannot sample: perf_event_open is not available"),
                            "Use a kernel built with CONFIG_PERF_EVENTS, outside sandboxes that hide it.");
    default:
        return error_remedy(error_from_errno(code, "cannot open a perf event on CPU %d", request->cpu),
                            "Run 'smolder doctor' to check this system.");
    }
}

struct error *perf_explain_refusal(const struct perf_request *request, int code)
{
    struct error *error = explain(request, code);
    error->code = code;
    return error;
}

uint64_t perf_ring_allowance(void)
{
    uint64_t lockable = soft_limit(RLIMIT_MEMLOCK);
    if (has_capability(CAP_IPC_LOCK) || perf_paranoia() < 0 || lockable > INT64_MAX)
        return UINT64_MAX;
    long long per_cpu = file_read_number("/proc/sys/kernel/perf_event_mlock_kb", 516) * 1024;
    return lockable + (uint64_t)(per_cpu * sysconf(_SC_NPROCESSORS_ONLN));
}

struct error *perf_explain_ring_refusal(size_t count, size_t size, int code)
{
    if (code != EPERM)
        return error_from_errno(code, "cannot map %zu rings of %s", count, format_size((double)size).text);
    return error_remedy(
        error_create("cannot map %zu rings of %s: the limit on locked memory (ulimit -l) is %s", count,
                     format_size((double)size).text, format_size((double)soft_limit(RLIMIT_MEMLOCK)).text),
        "Raise that limit or kernel.perf_event_mlock_kb, end your other recordings, or run with sudo.");
}

void perf_raise_limits(void)
{
    static const int resources[] = {RLIMIT_NOFILE, RLIMIT_MEMLOCK};
    for (size_t i = 0; i < ARRAY_LENGTH(resources); i++) {
        struct rlimit limit;
        if (getrlimit(resources[i], &limit) == 0) {
            limit.rlim_cur = limit.rlim_max;
            setrlimit(resources[i], &limit);
        }
    }
}
