/* What every runtime is built on: a module's exports, and rationed reads of a process. */
#include <fcntl.h>
#include <sys/mman.h>

#include "lib/base/scope.h"
#include "lib/unwind/runtime/runtime.h"
#include "tests/unit/symbol_fixture.h"

enum {
    SYMBOL_COUNT = 300
};

static void assert_exports(const char *hash_style)
{
    fixture_run(
        "{ seq -f 'char a_long_name_%%g[] = \"x\";' %d; echo 'extern char other; char *user = &other;';"
        "  echo '__attribute__((visibility(\"hidden\"))) char hidden;'; } |"
        "cc -xc - -shared -fPIC -s -Wl,--hash-style=%s -o library",
        SYMBOL_COUNT, hash_style);
    SCOPED_FD int fd = open("library", O_RDONLY | O_CLOEXEC);
    SCOPED(elf_image_deinit) struct elf_image image;
    assert_true(elf_image_init(&image, fd));
    struct elf_exports exports = elf_exports_of(&image);
    Elf64_Sym symbol;
    for (int i = 1; i <= SYMBOL_COUNT; i++) {
        SCOPED_FREE char *name = string_format("a_long_name_%d", i);
        char text[2];
        assert_true(elf_exports_find(&exports, name, &symbol));
        assert_int_equal(elf_image_read(&image, symbol.st_value, text, sizeof(text)), symbol.st_size);
        assert_string_equal(text, "x");
    }
    for (const char **name = (const char *[]){"other", "hidden", "a_long_name_", "", NULL}; *name; name++)
        assert_false(elf_exports_find(&exports, *name, &symbol));
}

TEST(exports_are_found_through_either_hash_table)
{
    assert_exports("gnu");
    assert_exports("sysv");
}

TEST(live_reads_stop_at_a_hole_and_at_the_allowance)
{
    size_t page_bytes = (size_t)getpagesize();
    char *pages = mmap(NULL, 2 * page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(pages + page_bytes, page_bytes, PROT_NONE), 0);
    uint64_t address = (uintptr_t)memcpy(pages + page_bytes - 4, (char[]){'l', 'a', 's', 't'}, 4);
    struct thread thread = {.tid = getpid(), .process = &(struct process){.pid = getpid()}};
    struct target_memory memory;
    target_memory_init(&memory, &live_target_reader);
    target_memory_begin(&memory, &thread);

    char text[16];
    target_memory_text(&memory, address, text, sizeof(text));
    assert_string_equal(text, "last");
    assert_int_equal(target_memory_word(&memory, address), 0);
    assert_false(target_memory_is_cut_off(&memory));

    while (target_memory_spend(&memory))
        continue;
    assert_false(target_memory_read(&memory, address, text, 4));
    assert_true(target_memory_is_cut_off(&memory));
    target_memory_begin(&memory, &thread);
    assert_true(target_memory_read(&memory, address, text, 4));
    munmap(pages, 2 * page_bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SYMBOL_TEST(exports_are_found_through_either_hash_table),
        cmocka_unit_test(live_reads_stop_at_a_hole_and_at_the_allowance),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
