#include "lib/source/bpf/access.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#if HAVE_BPF
#include <bpf/libbpf.h>
#endif

#include "lib/source/bpf/kernel_version.h"
#include "lib/source/perf/access.h"

#define STILL_WORKS "CPU profiling and -e work without BPF."

struct error *bpf_access_check(const char *feature)
{
#if HAVE_BPF
    if (!getenv("SMOLDER_BPF_LOG"))
        libbpf_set_print(NULL);
    if (!has_capability(CAP_SYS_ADMIN) && !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
        return error_remedy(
            error_create("%s needs BPF, which takes root, or CAP_BPF and CAP_PERFMON", feature),
            "Run with sudo. " STILL_WORKS);
    if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
        return error_remedy(error_create("%s needs the kernel's BTF, /sys/kernel/btf/vmlinux", feature),
                            "Use a kernel built with CONFIG_DEBUG_INFO_BTF. " STILL_WORKS);
    return NULL;
#else
    return error_remedy(error_create("%s needs BPF, and this copy of Smolder was built without it", feature),
                        "Install clang, bpftool and libbpf-dev, and build again. " STILL_WORKS);
#endif
}

struct error *bpf_access_check_atomic(const char *feature)
{
    TRY(bpf_access_check(feature));
    return kernel_version_check_atomic_reads(kernel_version_running(), feature);
}

struct error *bpf_access_explain(const char *feature, int code)
{
    TRY(kernel_version_check_age(kernel_version_running(), feature));
    struct error *error = error_from_errno(code, "the kernel refused the BPF program for %s", feature);
    if (code == EPERM || code == ENOSYS)
        return error_remedy(error,
                            "Lockdown, a user namespace or a container's seccomp profile may forbid BPF.\n"
                            "Run Smolder on the host, with sudo. " STILL_WORKS);
    return error_remedy(error, "Set SMOLDER_BPF_LOG=1 to see the kernel's reason.");
}

uint32_t bpf_access_pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 ? (uint32_t)status.st_ino : 0;
}
