#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "lib/base/cursor.h"
#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/base/sink.h"
#include "lib/base/text.h"
#include "tests/unit/check.h"

TEST(a_cursor_stays_failed_after_a_read_past_the_end)
{
    struct cursor cursor = cursor_over("\x01\x02\x03", 3);
    assert_int_equal(cursor_u16(&cursor), 0x0201);
    assert_false(cursor.failed);
    assert_int_equal(cursor_u32(&cursor), 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.failed);
}

TEST(a_cursor_refuses_huge_slices_and_endless_values)
{
    struct cursor cursor = cursor_over("abc", 3);
    assert_true(cursor_slice(&cursor, UINT64_MAX).failed);
    cursor = cursor_over("abc", 3);
    assert_string_equal(cursor_string(&cursor), "");
    assert_true(cursor.failed);
    cursor = cursor_over("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01", 11);
    assert_int_equal(cursor_uleb128(&cursor), 0);
    assert_true(cursor.failed);
}

TEST(leb128_round_trips)
{
    SCOPED(sink_deinit) struct sink sink;
    sink_init_memory(&sink);
    for (unsigned shift = 0; shift < 64; shift++)
        sink_uleb128(&sink, UINT64_MAX >> shift);
    sink_string(&sink, "\xff\x7e");
    struct cursor cursor = cursor_over(sink.bytes, sink.length);
    for (unsigned shift = 0; shift < 64; shift++)
        assert_int_equal(cursor_uleb128(&cursor), UINT64_MAX >> shift);
    assert_int_equal(cursor_sleb128(&cursor), -129);
    assert_int_equal(cursor.left, 0);
}

TEST(numbers_are_written_without_exponents)
{
    const double values[] = {0, 0.1 + 0.2, -2.5, 1e-7, 5e9, 0x1p53, 1e20};
    struct sink sink;
    sink_init_memory(&sink);
    for (size_t i = 0; i < ARRAY_LENGTH(values); i++) {
        sink_number(&sink, values[i]);
        sink_byte(&sink, ' ');
    }
    SCOPED_FREE char *text = sink_take(&sink, NULL);
    assert_string_equal(text, "0 0.3 -2.5 0.0000001 5000000000 9007199254740992 100000000000000000000 ");
}

TEST(output_larger_than_the_buffer_reaches_the_file)
{
    SCOPED_FD int fd = memfd_create("output", 0);
    SCOPED(sink_deinit) struct sink sink;
    sink_init_fd(&sink, fd);
    sink_string(&sink, "a");
    sink_printf(&sink, "%200000s", "z");
    assert_succeeds(sink_flush(&sink, "output"));

    SCOPED_FREE char *path = string_format("/proc/self/fd/%d", fd);
    size_t length;
    SCOPED_FREE char *content = file_read_all(path, 200001, &length);
    assert_int_equal(length, 200001);
    assert_true(text_starts_with(content, "a ") && text_ends_with(content, " z"));
    assert_null(file_read_all(path, 200000, NULL));
    assert_int_equal(errno, EFBIG);
    assert_false(file_read_at(fd, content, 2, 200000));
    assert_int_equal(file_read_number(path, -7), -7);
}

TEST(a_full_disk_is_reported_at_the_flush)
{
    SCOPED_FD int fd = open("/dev/full", O_WRONLY);
    SCOPED(sink_deinit) struct sink sink;
    sink_init_fd(&sink, fd);
    sink_printf(&sink, "%200000s", "");
    sink_string(&sink, "more");
    struct error *error = sink_flush(&sink, "out.svg");
    assert_contains(error->remedy, "Free some space");
    assert_fails_with(error, "cannot write out.svg: No space left");
}

TEST(controls_and_broken_utf8_are_replaced)
{
#define R TEXT_REPLACEMENT
    static const char *const cases[][2] = {
        {"naïve 🔥", "naïve 🔥"},     {"a\n\033[m", "a" R R "[m"}, {"\xc2\x9b", R},
        {"\xc0\xaf", R R},          {"\xed\xa0\x80", R R R},     {"\xf4\x90\x80\x80", R R R R},
        {"cut\xe2\x82", "cut" R R},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        SCOPED_FREE char *printable = text_printable(cases[i][0], strlen(cases[i][0]));
        assert_string_equal(printable, cases[i][1]);
    }
}

TEST(an_error_prints_its_context_and_each_line_of_its_remedy)
{
    struct error *error = error_prefix(error_remedy(error_create("bad\033"), "One.\nTwo."), "file %d", 3);
    SCOPED_FREE char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    error_print(error, "smolder", stream);
    fclose(stream);
    error_destroy(error);
    assert_string_equal(text, "smolder: file 3: bad" TEXT_REPLACEMENT "\n  One.\n  Two.\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cursor_stays_failed_after_a_read_past_the_end),
        cmocka_unit_test(a_cursor_refuses_huge_slices_and_endless_values),
        cmocka_unit_test(leb128_round_trips),
        cmocka_unit_test(numbers_are_written_without_exponents),
        cmocka_unit_test(output_larger_than_the_buffer_reaches_the_file),
        cmocka_unit_test(a_full_disk_is_reported_at_the_flush),
        cmocka_unit_test(controls_and_broken_utf8_are_replaced),
        cmocka_unit_test(an_error_prints_its_context_and_each_line_of_its_remedy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
