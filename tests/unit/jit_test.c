#include <fcntl.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/unwind/runtime/perf_map/jit_file.h"
#include "tests/unit/symbol_fixture.h"

static void assert_name(const struct jit_index *index, uint64_t address, int64_t time, const char *expected)
{
    const char *name = jit_index_find(index, address, time);
    assert_string_equal(name ? name : "?", expected);
}

TEST(the_entry_of_the_time_wins_and_doubt_gives_no_name)
{
    SCOPED(jit_index_deinit) struct jit_index index = {0};
    jit_index_add(&index, (struct jit_entry){0x3ff0, 0x100, "old", 10, 20}, 3);
    jit_index_add(&index, (struct jit_entry){0x4000, 0x20, "new", 50, 60}, 3);
    assert_name(&index, 0x4010, 5, "?");
    assert_name(&index, 0x4010, 15, "old");
    assert_name(&index, 0x4010, 49, "old");
    assert_name(&index, 0x4010, 55, "?");
    assert_name(&index, 0x4010, 60, "new");
    assert_name(&index, 0x4020, 60, "old");
    assert_name(&index, 0x40f0, 60, "?");
}

TEST(a_map_is_followed_as_it_grows_and_is_rewritten)
{
    struct jit_file file = {0};
    fixture_write("map", "junk\n1000 10 a b;c\r\n0x2000\t0x10 two\nffffffffffffffff 10 wraps\n3000 10 unfin");
    SCOPED_FD int fd = open("map", O_RDONLY);
    jit_file_update(&file, &(struct held_file){.fd = fd});
    assert_name(&file.index, 0x100f, clock_monotonic(), "a b;c");
    assert_name(&file.index, 0x2000, clock_monotonic(), "two");
    assert_int_equal(file.index.entries.count, 2);
    fixture_run("echo ished >>map");
    jit_file_update(&file, &(struct held_file){.fd = fd});
    assert_name(&file.index, 0x3000, clock_monotonic(), "unfinished");
    fixture_run("printf '1000 10 rewritten\\n%%0200d\\n' 0 >map");
    jit_file_update(&file, &(struct held_file){.fd = fd});
    assert_name(&file.index, 0x1000, clock_monotonic(), "rewritten");
    jit_index_deinit(&file.index);
}

TEST(an_endless_line_does_not_hide_later_ones)
{
    struct jit_file file = {0};
    fixture_run("truncate -s 9M map && printf '\\n1000 10 later\\n' >>map");
    SCOPED_FD int fd = open("map", O_RDONLY);
    jit_file_update(&file, &(struct held_file){.fd = fd});
    jit_file_update(&file, &(struct held_file){.fd = fd});
    assert_false(file.is_behind);
    assert_name(&file.index, 0x1000, clock_monotonic(), "later");
    jit_index_deinit(&file.index);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_entry_of_the_time_wins_and_doubt_gives_no_name),
        SYMBOL_TEST(a_map_is_followed_as_it_grows_and_is_rewritten),
        SYMBOL_TEST(an_endless_line_does_not_hide_later_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
