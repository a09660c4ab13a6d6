#include "symbolize/helper/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/scope.h"

#if defined(__x86_64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

#define MEMORY_LIMIT ((rlim_t)2 << 30)

enum {
    NOBODY = 65534,
    MAX_OPEN_FILES = 32
};

static const int allowed_calls[] = {
    SYS_read,         SYS_pread64,         SYS_write,         SYS_recvmsg, SYS_sendmsg,     SYS_close,
    SYS_fstat,        SYS_newfstatat,      SYS_mmap,          SYS_munmap,  SYS_mremap,      SYS_madvise,
    SYS_brk,          SYS_futex,           SYS_clock_gettime, SYS_ppoll,   SYS_setitimer,   SYS_exit_group,
    SYS_rt_sigreturn, SYS_restart_syscall, SYS_getpid,        SYS_gettid,  SYS_sigaltstack,
#ifdef SYS_poll
    SYS_poll,
#endif
};

static void lower_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return;
    limit.rlim_cur = limit.rlim_max = limit.rlim_cur < value ? limit.rlim_cur : value;
    setrlimit(resource, &limit);
}

/* When memory runs short, the kernel should end the helper and not the profiler or its target. */
static void volunteer_for_oom_kill(void)
{
    SCOPED_FD int fd = open("/proc/self/oom_score_adj", O_WRONLY);
    if (fd >= 0)
        file_write_all(fd, "1000", 4);
}

static bool drop_privileges(void)
{
    /* A user namespace may have no such user. Root without capabilities is then the best there is. */
    if (geteuid() == 0) {
        setgroups(0, NULL);
        if (setresgid(NOBODY, NOBODY, NOBODY) == 0 && setresuid(NOBODY, NOBODY, NOBODY) < 0 &&
            errno == EAGAIN)
            return false;
    }
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};
    /* Emptying these sets empties the ambient one too. */
    return syscall(SYS_capset, &header, sets) == 0;
}

/* A kernel without seccomp leaves the other limits in place. */
static void filter_system_calls(void)
{
#ifdef OWN_ARCHITECTURE
    enum {
        CALLS = ARRAY_LENGTH(allowed_calls)
    };
    struct sock_filter program[CALLS + 5] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCHITECTURE, 0, CALLS + 1),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        [CALLS + 3] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    for (size_t i = 0; i < CALLS; i++)
        program[3 + i] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, allowed_calls[i], CALLS - i, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ARRAY_LENGTH(program), program});
#endif
}

static bool has_shadow_memory(void)
{
    extern void __asan_init(void) __attribute__((weak)), __tsan_init(void) __attribute__((weak));
    return __asan_init || __tsan_init;
}

bool confine_process(void)
{
    volunteer_for_oom_kill();
    if (!drop_privileges() || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return false;
    lower_limit(RLIMIT_CORE, 0);
    lower_limit(RLIMIT_NOFILE, MAX_OPEN_FILES);
    /* A sanitizer's shadow is terabytes of private mappings. */
    if (!has_shadow_memory())
        lower_limit(RLIMIT_DATA, MEMORY_LIMIT);
    filter_system_calls();
    return true;
}
