#include "lib/source/bpf/kernel_version.h"

#include <ctype.h>
#include <string.h>
#include <sys/utsname.h>

#include "lib/base/scope.h"

static struct kernel_version parse_numbers(const char *text)
{
    unsigned numbers[3] = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(numbers) && isdigit((unsigned char)*text); i++) {
        char *end;
        numbers[i] = (unsigned)strtoul(text, &end, 10);
        text = end + (*end == '.');
    }
    return (struct kernel_version){numbers[0], numbers[1], numbers[2]};
}

/* Raises the patch level to that of any word in @text which is a version of the same series. */
static void find_patch_level(struct kernel_version *version, const char *text)
{
    for (; text; text = strpbrk(text + 1, " :")) {
        struct kernel_version found = parse_numbers(text + 1);
        if (found.major == version->major && found.minor == version->minor && found.patch > version->patch)
            version->patch = found.patch;
    }
}

struct kernel_version kernel_version_parse(const char *release, const char *build, const char *signature)
{
    struct kernel_version version = parse_numbers(release);
    find_patch_level(&version, strstr(build, " Debian "));
    find_patch_level(&version, strrchr(signature, ' '));
    return version;
}

struct kernel_version kernel_version_running(void)
{
    struct utsname system = {0};
    uname(&system);
    char signature[256];
    SCOPED_FILE FILE *file = fopen("/proc/version_signature", "re");
    bool is_signed = file && fgets(signature, sizeof(signature), file);
    return kernel_version_parse(system.release, system.version, is_signed ? signature : "");
}

struct error *kernel_version_check_age(struct kernel_version version, const char *feature)
{
    if (version.major > 6 || (version.major == 6 && version.minor >= 1))
        return NULL;
    return error_remedy(
        error_create("%s needs Linux 6.1 or later, and this is %u.%u", feature, version.major, version.minor),
        "Upgrade the kernel. CPU profiles of native code, Go and Java work on this one.");
}

/* It takes CONFIG_HARDENED_USERCOPY, which distributions set. The fix is the kernel's commit d319f344561d. */
static bool locks_up_on_atomic_reads(struct kernel_version version)
{
    if (version.major != 6)
        return version.major == 5 && version.minor >= 19;
    return version.minor == 1   ? version.patch < 36
           : version.minor == 3 ? version.patch < 10
                                : version.minor < 4;
}

struct error *kernel_version_check_atomic_reads(struct kernel_version version, const char *feature)
{
    if (!locks_up_on_atomic_reads(version))
        return NULL;
    return error_remedy(
        error_create("%s is turned off, because Linux %u.%u.%u can lock up when BPF reads a process's memory",
                     feature, version.major, version.minor, version.patch),
        "Upgrade to Linux 6.1.36, 6.3.10, 6.4 or later.");
}
