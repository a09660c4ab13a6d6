/* Preloaded, it makes the kernel pass for the one that Debian 12 was released with. */
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int uname(struct utsname *name)
{
    int result = (int)syscall(SYS_uname, name);
    strcpy(name->release, "6.1.0-9-amd64");
    strcpy(name->version, "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)");
    return result;
}
