/* A container's links stay inside it, whether or not openat2 may be called. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "lib/process/root_file.h"
#include "tests/unit/symbol_fixture.h"

/* As systemd's RestrictSUIDSGID does. It lasts for the rest of the program. */
static void refuse_openat2(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat2, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    assert_int_equal(
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ARRAY_LENGTH(filter), filter}), 0);
}

static void assert_finds(int root_fd, const char *path, const char *expected)
{
    SCOPED_FD int handle = root_file_find(root_fd, path);
    struct stat found, wanted;
    assert_int_equal(fstat(handle, &found), 0);
    assert_int_equal(stat(expected, &wanted), 0);
    assert_int_equal(found.st_ino, wanted.st_ino);
}

static void assert_refuses(int root_fd, const char *path, int error)
{
    assert_int_equal(root_file_find(root_fd, path), -1);
    assert_int_equal(errno, error);
}

TEST(links_stay_inside_with_openat2)
{
    fixture_run(
        "mkdir -p root/usr/lib root$PWD && touch twin outside root/twin root$PWD/twin root/usr/lib/file"
        " && ln -s /usr/lib root/lib && ln -s $PWD/twin root/absolute && ln -s $PWD/outside root/out"
        " && ln -s ../../../twin root/usr/lib/climbs && ln -s loop root/loop"
        " && ln root$PWD/twin inner_twin");
    SCOPED_FD int root_fd = open("root", O_PATH);
    assert_finds(root_fd, "/", "root");
    assert_finds(root_fd, "/absolute", "inner_twin");
    assert_finds(root_fd, "//lib/./file", "root/usr/lib/file");
    assert_finds(root_fd, "/lib/../lib/file", "root/usr/lib/file");
    assert_finds(root_fd, "/lib/climbs", "root/twin");
    assert_finds(root_fd, "../twin", "root/twin");
    assert_refuses(root_fd, "/out", ENOENT);
    assert_refuses(root_fd, "/../outside", ENOENT);
    assert_refuses(root_fd, "/twin/..", ENOTDIR);
    assert_refuses(root_fd, "/loop", ELOOP);
}

static void links_stay_inside_without_it(void **state)
{
    refuse_openat2();
    links_stay_inside_with_openat2(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SYMBOL_TEST(links_stay_inside_with_openat2),
        SYMBOL_TEST(links_stay_inside_without_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
