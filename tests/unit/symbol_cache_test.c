/* What a symbolizer keeps between profiles, and how it fares when files cannot be read. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/elf/sections.h"
#include "tests/unit/symbol_fixture.h"

#define CHAIN "work;step_[i]"
#define BUILD_ID "abcdef"

enum {
    MANY_SYMBOLS = 2000000
};

static char *fuse_server;

/* Returns the first of 64 addresses in step(). Every build has the same id. */
static uint64_t build(const char *path, const char *flags)
{
    fixture_write("source.c", "__attribute__((always_inline)) static inline void step(void) {\n"
                              "    __asm__ volatile(\"spot: .fill 64, 1, 0x90\");\n"
                              "}\n"
                              "volatile int total;\n"
                              "void work(void) { total++; step(); total--; }\n");
    fixture_run("cc -O1 -g -fPIC -nostdlib -shared -Wl,--build-id=0x" BUILD_ID " %s -o %s source.c", flags,
                path);
    return fixture_symbol(path, "spot");
}

static struct naming_result name(struct symbolizer *symbolizer, int fd, int root_fd, uint64_t address)
{
    return fixture_name_with(symbolizer, "/lib.so", BUILD_ID,
                             (struct module_files){.fd = fd, .root_fd = root_fd}, address);
}

TEST(files_with_one_build_id_keep_their_own_names)
{
    SYMBOLIZER();
    uint64_t spot = build("first.so", "");
    build("other.so", "-Dwork=play -Dstep=jump");
    SCOPED_FD int first = open("first.so", O_RDONLY);
    SCOPED_FD int other = open("other.so", O_RDONLY);
    for (uint64_t round = 0; round < 2; round++) {
        assert_named(name(symbolizer, first, -1, spot + round), CHAIN);
        assert_named(name(symbolizer, other, -1, spot + round), "play;jump_[i]");
    }
    assert_int_equal(name(symbolizer, -1, -1, spot).nameless, 3);
}

TEST(a_debug_file_in_one_container_names_nothing_in_another)
{
    SYMBOLIZER();
    uint64_t spot = build("lib.so", "");
    build("false.so", "-Dwork=play -Dstep=jump");
    fixture_run("strip lib.so && mkdir -p bare root/usr/lib/debug/.build-id/ab && "
                "mv false.so root/usr/lib/debug/.build-id/ab/cdef.debug");
    SCOPED_FD int fd = open("lib.so", O_RDONLY);
    SCOPED_FD int root = open("root", O_PATH);
    SCOPED_FD int bare = open("bare", O_PATH);
    assert_contains(name(symbolizer, fd, root, spot).stack, "jump");
    assert_named(name(symbolizer, fd, bare, spot), "work");
    assert_named(name(symbolizer, fd, -1, spot), "work");
}

TEST(another_users_debug_file_counts_only_in_a_debug_dir)
{
    if (geteuid())
        skip();
    uint64_t spot = build("lib.so.debug", "");
    fixture_run("objcopy --strip-all --add-gnu-debuglink=lib.so.debug lib.so.debug lib.so && chown 4242 "
                "lib.so.debug");
    {
        SYMBOLIZER();
        struct naming_result result = fixture_name(symbolizer, "lib.so", spot);
        assert_string_equal(result.stack, "work");
        assert_contains(result.notes, "lib.so.debug is another user's");
    }
    {
        SYMBOLIZER(.debug_directories = {(const char *[]){"."}, 1, 1});
        assert_named(fixture_name(symbolizer, "lib.so", spot), CHAIN);
    }
    SYMBOLIZER();
    fixture_run("chown 4242 lib.so");
    assert_named(fixture_name(symbolizer, "lib.so", spot), CHAIN);
}

/* Moves the symbol table to the end of the file, and repeats its entries there. */
static void inflate_symbols(const char *path)
{
    SCOPED_FD int fd = open(path, O_RDWR);
    SCOPED(elf_sections_deinit) struct elf_sections file;
    Elf64_Ehdr header;
    assert_true(elf_sections_init(&file, fd) && file_read_at(fd, &header, sizeof(header), 0));
    const Elf64_Shdr *table = elf_sections_find_type(&file, SHT_SYMTAB);
    SCOPED_FREE Elf64_Sym *symbols = memory_allocate(MANY_SYMBOLS, sizeof(*symbols));
    assert_true(file_read_at(fd, symbols, table->sh_size, table->sh_offset));
    size_t count = table->sh_size / sizeof(*symbols), work = 0;
    while (ELF64_ST_TYPE(symbols[work].st_info) != STT_FUNC)
        work++;
    while (count < MANY_SYMBOLS)
        symbols[count++] = symbols[work];
    Elf64_Shdr moved = *table;
    moved.sh_offset = (uint64_t)lseek(fd, 0, SEEK_END);
    moved.sh_size = count * sizeof(*symbols);
    assert_int_equal(file_write_all(fd, symbols, moved.sh_size), 0);
    off_t place = (off_t)(header.e_shoff + (size_t)(table - file.headers.items) * sizeof(moved));
    assert_int_equal(pwrite(fd, &moved, sizeof(moved), place), sizeof(moved));
}

static uint64_t bytes_read(void)
{
    SCOPED_FREE char *text = file_read_all("/proc/self/io", 4096, NULL);
    assert_non_null(text);
    return strtoull(text + strlen("rchar:"), NULL, 10);
}

/* How often the large table is read for three pairs of profiles, each followed by one that does not need it.
 */
static uint64_t count_readings(int64_t hot_time, uint64_t spot)
{
    SYMBOLIZER(.hot_time = hot_time);
    uint64_t before = bytes_read();
    for (uint64_t round = 0; round < 3; round++) {
        assert_named(fixture_name(symbolizer, "large.so", spot + 2 * round), "work");
        assert_named(fixture_name(symbolizer, "large.so", spot + 2 * round + 1), "work");
        assert_named(fixture_name(symbolizer, "small.so", spot), "work");
    }
    return (bytes_read() - before) / (MANY_SYMBOLS * sizeof(Elf64_Sym));
}

TEST(a_large_table_is_read_once_while_hot_and_dropped_when_cold)
{
    uint64_t spot = build("small.so", "-g0");
    fixture_run("cp small.so large.so");
    inflate_symbols("large.so");
    assert_int_equal(count_readings(3600 * SECOND, spot), 1);
    assert_int_equal(count_readings(1, spot), 3);
}

static uint64_t count_holds(const char *file)
{
    return fixture_number(
               "printf %%x $((1 + $({ ls -l /proc/%d/fd; for child in $(cat /proc/%d/task/*/children); do "
               "cat /proc/$child/maps; done; } 2>/dev/null | grep -c '/%s')))",
               getpid(), getpid(), file) -
           1;
}

TEST(a_deleted_file_is_released_here_and_in_the_helper_once_unused)
{
    SYMBOLIZER();
    uint64_t spot = build("plugin.so", "");
    build("host.so", "");
    assert_named(fixture_name(symbolizer, "plugin.so", spot), CHAIN);
    assert_named(fixture_name(symbolizer, "host.so", spot), CHAIN);
    /* Only root may read the helper's mappings. */
    assert_int_equal(count_holds("plugin.so"), geteuid() ? 1 : 2);
    fixture_run("rm plugin.so");
    assert_named(fixture_name(symbolizer, "host.so", spot), CHAIN);
    assert_int_equal(count_holds("plugin.so"), 0);
}

TEST(running_out_of_files_is_reported_and_not_remembered)
{
    uint64_t spot = build("lib.so.debug", "");
    fixture_run("strip -o lib.so lib.so.debug");
    SCOPED_FD int fd = open("lib.so", O_RDONLY);
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    int first_free = dup(fd);
    close(first_free);
    for (int spare = 0; spare < 6; spare++) {
        SYMBOLIZER(.debug_directories = {(const char *[]){"."}, 1, 1});
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)first_free + (rlim_t)spare, usual.rlim_max});
        struct naming_result result = name(symbolizer, fd, -1, spot);
        setrlimit(RLIMIT_NOFILE, &usual);
        if (!spare || strcmp(result.stack, CHAIN) != 0)
            assert_contains(result.notes, "too many files open");
        result = name(symbolizer, fd, -1, spot);
        assert_string_equal(result.stack, CHAIN);
        assert_string_equal(result.notes, "");
    }
}

/* The folder "served", through FUSE in a mount namespace of its own. */
static struct {
    pid_t server;
    FILE *output;
    char *path;
} mount;

static int start_mount(void **state)
{
    if (symbol_fixture_enter(state) != 0)
        return -1;
    if (geteuid())
        return 0;
    fixture_run("mkdir served mount");
    SCOPED_FREE char *command =
        string_format("echo $$; exec unshare --mount /usr/bin/python3 '%s' served mount", fuse_server);
    mount.output = popen(command, "re"); /* NOLINT(cert-env33-c): the test's own command. */
    char line[64];
    mount.server = fgets(line, sizeof(line), mount.output) ? (pid_t)strtol(line, NULL, 10) : 0;
    SCOPED_FREE char *here = getcwd(NULL, 0);
    mount.path = string_format("/proc/%d/root%s/mount", mount.server, here);
    return mount.server && fgets(line, sizeof(line), mount.output) ? 0 : -1;
}

static int stop_mount(void **state)
{
    if (mount.server) {
        kill(mount.server, SIGKILL);
        pclose(mount.output);
        free(mount.path);
        mount.server = 0;
    }
    return symbol_fixture_leave(state);
}

static void stall(void)
{
    kill(mount.server, SIGSTOP);
    assert_int_equal(waitpid(mount.server, NULL, WUNTRACED), mount.server);
}

static void assert_recovers(struct symbolizer *symbolizer, int fd, uint64_t address)
{
    kill(mount.server, SIGCONT);
    for (int tries = 0; tries < 3000 && *name(symbolizer, fd, -1, address).notes; tries++)
        usleep(10000);
    struct naming_result result = name(symbolizer, fd, -1, address);
    assert_string_equal(result.notes, "");
    assert_string_equal(result.stack, CHAIN);
}

TEST(a_stalled_file_system_costs_only_its_own_modules_their_new_names)
{
    if (geteuid())
        skip();
    SYMBOLIZER();
    uint64_t spot = build("served/lib.so", "");
    build("healthy.so", "");
    SCOPED_FREE char *path = string_format("%s/lib.so", mount.path);
    SCOPED_FD int fd = open(path, O_PATH | O_CLOEXEC);
    assert_named(name(symbolizer, fd, -1, spot), CHAIN);
    stall();
    struct naming_result result = name(symbolizer, fd, -1, spot + 1);
    assert_int_equal(result.nameless, 3);
    assert_contains(result.notes, "lib.so: its file system was not answering");
    assert_named(name(symbolizer, fd, -1, spot), CHAIN);
    result = fixture_name(symbolizer, "healthy.so", spot);
    assert_string_equal(result.stack, CHAIN);
    assert_string_equal(result.notes, "");
    assert_recovers(symbolizer, fd, spot + 1);
}

TEST(a_helper_that_waits_for_a_stalled_file_is_replaced)
{
    if (geteuid())
        skip();
    SYMBOLIZER(.helper_time_limit = 60 * SECOND);
    uint64_t spot = build("served/lib.so", "");
    build("healthy.so", "");
    SCOPED_FREE char *path = string_format("%s/lib.so", mount.path);
    SCOPED_FD int fd = open(path, O_PATH | O_CLOEXEC);
    assert_named(name(symbolizer, fd, -1, spot), CHAIN);
    /* The request is normally sent by the time of the stall. */
    fixture_run("kill -STOP $(pgrep -P %d -x smolder-symbols); (sleep 1; kill -STOP %d) >/dev/null &",
                getpid(), mount.server);
    assert_contains(name(symbolizer, fd, -1, spot + 1).notes, "its file system was not answering");
    assert_named(fixture_name(symbolizer, "healthy.so", spot), CHAIN);
    assert_recovers(symbolizer, fd, spot + 1);
}

TEST(a_stalled_debug_dir_costs_only_what_is_in_it)
{
    if (geteuid())
        skip();
    SYMBOLIZER(.debug_directories = {(const char *[]){mount.path}, 1, 1});
    uint64_t spot = build("served/lib.so.debug", "");
    fixture_run("strip -o lib.so served/lib.so.debug");
    SCOPED_FD int fd = open("lib.so", O_RDONLY | O_CLOEXEC);
    stall();
    struct naming_result result = name(symbolizer, fd, -1, spot);
    assert_string_equal(result.stack, "work");
    assert_contains(result.notes, "may hold its debug files was not answering");
    assert_recovers(symbolizer, fd, spot);
}

#define MOUNT_TEST(test) cmocka_unit_test_setup_teardown(test, start_mount, stop_mount)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        SYMBOL_TEST(files_with_one_build_id_keep_their_own_names),
        SYMBOL_TEST(a_debug_file_in_one_container_names_nothing_in_another),
        SYMBOL_TEST(another_users_debug_file_counts_only_in_a_debug_dir),
        SYMBOL_TEST(a_large_table_is_read_once_while_hot_and_dropped_when_cold),
        SYMBOL_TEST(a_deleted_file_is_released_here_and_in_the_helper_once_unused),
        SYMBOL_TEST(running_out_of_files_is_reported_and_not_remembered),
        MOUNT_TEST(a_stalled_file_system_costs_only_its_own_modules_their_new_names),
        MOUNT_TEST(a_helper_that_waits_for_a_stalled_file_is_replaced),
        MOUNT_TEST(a_stalled_debug_dir_costs_only_what_is_in_it),
    };
    SCOPED_FREE char *server = fuse_server = realpath("tests/workloads/fuse_server.py", NULL);
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return server ? cmocka_run_group_tests(tests, NULL, NULL) : EXIT_FAILURE;
}
