/* DWARF in profiles: the helper process, containers and the kernel. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "symbolize/demangle.h"
#include "tests/unit/symbol_fixture.h"

#define CHAIN "work;step_[i]"

static const char source[] = "__attribute__((always_inline)) static inline void step(void) {\n"
                             "    __asm__ volatile(\"spot: .fill 64, 1, 0x90\");\n"
                             "}\n"
                             "volatile int total;\n"
                             "void startup(void) { __asm__ volatile(\"_stext:\"); }\n"
                             "void work(void) { total++; step(); total--; }\n";

/* Returns the first of 64 addresses in step(). */
static uint64_t build(const char *path, const char *flags)
{
    fixture_write("source.c", source);
    fixture_run("cc -O1 -g -fPIC -nostdlib %s -o %s source.c", flags, path);
    return fixture_symbol(path, "spot");
}

static pid_t helper_pid(void)
{
    return (pid_t)fixture_number("printf %%x $(pgrep -P %d -x smolder-symbols)", getpid());
}

TEST(inlined_frames_are_children_with_their_own_lines)
{
    SYMBOLIZER();
    uint64_t spot = build("lib.so", "-shared");
    struct naming_result result = fixture_name(symbolizer, "lib.so", spot);
    assert_string_equal(result.stack, CHAIN);
    assert_contains(result.file, "/source.c");
    assert_int_equal(result.line, 2);
    assert_string_equal(result.notes, "");
}

TEST(the_helper_has_no_privileges_secrets_or_stray_files)
{
    SYMBOLIZER();
    SCOPED_FD int stray = open("/", O_RDONLY);
    assert_true(stray >= 0);
    setenv("SECRET", "1", true);
    assert_named(fixture_name(symbolizer, "lib.so", build("lib.so", "-shared")), CHAIN);
    SCOPED_FREE char *path = string_format("/proc/%d/status", helper_pid());
    SCOPED_FREE char *status = file_read_all(path, 1 << 16, NULL);
    assert_contains(status, "smolder-symbols");
    assert_null(strstr(status, "Uid:\t0"));
    assert_contains(status, "CapPrm:\t0000000000000000");
    assert_contains(status, "NoNewPrivs:\t1");
    assert_contains(status, "Seccomp:\t2");
    fixture_run("cd /proc/%d && ! grep -q SECRET environ && test $(ls fd | wc -l) = 4", helper_pid());
#ifndef __SANITIZE_ADDRESS__
    fixture_run("grep -q 'data size *2147483648' /proc/%d/limits", helper_pid());
#endif
}

TEST(a_killed_helper_is_replaced)
{
    SYMBOLIZER();
    uint64_t spot = build("lib.so", "-shared");
    assert_named(fixture_name(symbolizer, "lib.so", spot), CHAIN);
    kill(helper_pid(), SIGKILL);
    struct naming_result result = fixture_name(symbolizer, "lib.so", spot + 1);
    assert_string_equal(result.stack, CHAIN);
    assert_string_equal(result.notes, "");
}

TEST(a_stuck_helper_costs_one_module_its_detail)
{
    SYMBOLIZER(.helper_time_limit = 5 * SECOND);
    uint64_t spot = build("lib.so", "-shared -Wl,--build-id=0x11"), other = build("other.so", "-shared");
    assert_named(fixture_name(symbolizer, "lib.so", spot), CHAIN);
    kill(helper_pid(), SIGSTOP);
    /* An address is resolved only once, so this one needs no helper. */
    assert_string_equal(fixture_name(symbolizer, "lib.so", spot).notes, "");
    struct naming_result result = fixture_name(symbolizer, "lib.so", spot + 1);
    assert_string_equal(result.stack, "work");
    assert_contains(result.notes, "lib.so: the symbol helper ran out of time");
    assert_named(fixture_name(symbolizer, "other.so", other), CHAIN);
}

TEST(a_section_that_claims_to_be_huge_is_refused)
{
    SYMBOLIZER();
    uint64_t spot = build("lib.so", "-shared -gz");
    uint64_t header = fixture_number("objdump -h lib.so | awk '$2 == \".debug_info\" { print $6 }'");
    SCOPED_FD int fd = open("lib.so", O_WRONLY);
    assert_int_equal(pwrite(fd, &(uint64_t){UINT64_C(1) << 60}, 8, (off_t)header + 8), 8);
    struct naming_result result = fixture_name(symbolizer, "lib.so", spot);
    assert_string_equal(result.stack, "work");
    assert_contains(result.notes, "does not fit in memory");
}

TEST(a_name_that_explodes_stays_mangled)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    SCOPED(sink_deinit) struct sink text;
    sink_init_memory(&text);
    sink_string(&text, "_Z1f1AIiiE");
    for (size_t i = 0; i < sizeof(digits) - 1; i++)
        sink_printf(&text, "S_IS%c_S%c_E", digits[i], digits[i]);
    SCOPED_FREE char *name = sink_take(&text, NULL);
    demangle(name, DEMANGLE_FULL, &text);
    SCOPED_FREE char *shown = sink_take(&text, NULL);
    assert_string_equal(shown, name);
    demangle("_Z1f1AIiiES_IS0_S0_E", DEMANGLE_FULL, &text);
    SCOPED_FREE char *small = sink_take(&text, NULL);
    assert_string_equal(small, "f(A<int, int>, A<A<int, int>, A<int, int> >)");
}

TEST(debug_files_are_found_inside_a_container)
{
    SYMBOLIZER();
    uint64_t spot =
        build("lib.so", "-shared -gsplit-dwarf -fdebug-prefix-map=$PWD=/src -Wl,--build-id=0xabcdef");
    fixture_run("mkdir -p root/usr/lib/debug/.build-id/ab root/src && mv *.dwo root/src && "
                "objcopy --only-keep-debug lib.so root/real.debug && strip lib.so && "
                "ln -s /real.debug root/usr/lib/debug/.build-id/ab/cdef.debug");
    SCOPED_FD int fd = open("lib.so", O_RDONLY);
    SCOPED_FD int root_fd = open("root", O_PATH);
    assert_named(fixture_name_with(symbolizer, "/lib/lib.so", "abcdef",
                                   (struct module_files){.fd = fd, .root_fd = root_fd}, spot),
                 CHAIN);
}

/* Lays out the /proc and /sys of a kernel that runs "vmlinux" and "module.ko", moved as KASLR does. */
static void boot_kernel(uint64_t slide, uint64_t module_start)
{
    SCOPED_FREE char *kallsyms = string_format(
        "%" PRIx64 " T _stext\n%" PRIx64 " T work\n%" PRIx64 " t work\t[module]\n",
        slide + fixture_symbol("vmlinux", "_stext"), slide + fixture_symbol("vmlinux", "work"), module_start);
    fixture_run(
        "mkdir -p proc sys/kernel sys/module/module/notes && copy='objcopy -O binary -j .note.gnu.build-id' "
        "&& "
        "$copy vmlinux sys/kernel/notes && $copy module.ko sys/module/module/notes/.note.gnu.build-id");
    fixture_write("proc/kallsyms", kallsyms);
}

TEST(kernel_frames_get_lines_from_the_running_build_only)
{
    const uint64_t slide = 0xffffffff9a000000, module_start = 0xffffffffc0400000;
    uint64_t spot = build("vmlinux", "-shared -Wl,--build-id=0x0101");
    uint64_t module_spot =
        build("module.ko", "-r -Wl,--build-id=0x0202") - fixture_symbol("module.ko", "work");
    build("another", "-shared -Wl,--build-id=0x0303");
    boot_kernel(slide, module_start);
    {
        SYMBOLIZER(.kallsyms_path = "proc/kallsyms", .vmlinux = "vmlinux");
        assert_named(fixture_name_kernel(symbolizer, slide + spot, NULL), CHAIN);
        assert_named(fixture_name_kernel(symbolizer, module_start + module_spot, NULL), "work");
    }
    {
        SYMBOLIZER(.kallsyms_path = "proc/kallsyms", .vmlinux = "another");
        struct naming_result result = fixture_name_kernel(symbolizer, slide + spot, NULL);
        assert_string_equal(result.stack, "work");
        assert_contains(result.notes, "another: it is not the running kernel");
    }
    fixture_run("net=debug/lib/modules/$(uname -r)/kernel/net && mkdir -p $net && mv vmlinux debug && mv "
                "module.ko $net");
    SYMBOLIZER(.kallsyms_path = "proc/kallsyms", .debug_directories = {(const char *[]){"debug"}, 1, 1});
    assert_named(fixture_name_kernel(symbolizer, slide + spot, NULL), CHAIN);
    struct naming_result result = fixture_name_kernel(symbolizer, module_start + module_spot, NULL);
    assert_string_equal(result.stack, CHAIN);
    assert_int_equal(result.line, 2);
}

TEST(the_cache_lets_go_of_files)
{
    SYMBOLIZER();
    uint64_t spot = build("lib.so", "-shared -Wl,--build-id=none -g0");
    SCOPED_FD int fd = open("lib.so", O_RDONLY);
    for (int i = 1; i < 500; i++) {
        SCOPED_FREE char *build_id = string_format("%04x", i);
        assert_named(fixture_name_with(symbolizer, "lib.so", build_id,
                                       (struct module_files){.fd = fd, .root_fd = -1}, spot),
                     "work");
    }
    assert_in_range(fixture_number("printf %%x $(ls /proc/%d/fd | wc -l)", getpid()), 100, 250);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        SYMBOL_TEST(inlined_frames_are_children_with_their_own_lines),
        SYMBOL_TEST(the_helper_has_no_privileges_secrets_or_stray_files),
        SYMBOL_TEST(a_killed_helper_is_replaced),
        SYMBOL_TEST(a_stuck_helper_costs_one_module_its_detail),
        SYMBOL_TEST(a_section_that_claims_to_be_huge_is_refused),
        SYMBOL_TEST(a_name_that_explodes_stays_mangled),
        SYMBOL_TEST(debug_files_are_found_inside_a_container),
        SYMBOL_TEST(kernel_frames_get_lines_from_the_running_build_only),
        SYMBOL_TEST(the_cache_lets_go_of_files),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
