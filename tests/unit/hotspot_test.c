#include "lib/unwind/arch/hotspot.h"
#include "lib/unwind/runtime/hotspot/stream.h"
#include "tests/unit/check.h"

#define STREAM(bytes) cursor_over(bytes, sizeof(bytes) - 1)

TEST(integers_follow_the_coding_of_their_version)
{
    struct cursor old = STREAM("\x00\xbf\xc0\x00\xff\x01"), new = STREAM("\x01\xbf\xc0\x01\x00");
    assert_int_equal(stream_read(&old, 17), 0);
    assert_int_equal(stream_read(&old, 17), 191);
    assert_int_equal(stream_read(&old, 17), 192);
    assert_int_equal(stream_read(&old, 17), 255 + 64);
    assert_int_equal(stream_read(&new, 21), 0);
    assert_int_equal(stream_read(&new, 21), 190);
    assert_int_equal(stream_read(&new, 21), 191);
    assert_false(old.failed || new.failed);
    stream_read(&old, 17);
    stream_read(&new, 21);
    assert_true(old.failed && new.failed);
}

TEST(a_line_table_may_go_back_and_must_end)
{
    /* Bytecode 0 is on line 20, 4 on line 22, and 9 on line 21. */
    struct cursor table = STREAM("\xff\x00\x28\x22\xff\x0a\x01\x00more");
    assert_int_equal(stream_line_table_size(table, 17), 8);
    assert_int_equal(stream_find_line(table, 17, 3), 20);
    assert_int_equal(stream_find_line(table, 17, 4), 22);
    assert_int_equal(stream_find_line(table, 17, 500), 21);
    assert_int_equal(stream_line_table_size(STREAM("\x22\x22"), 17), 0);
}

TEST(each_instruction_of_a_prologue_and_an_epilogue_has_its_frame)
{
    static const struct {
        const char *bytes;
        size_t size;
        enum hotspot_frame frame;
    } method[] = {
        {"\x89\x84\x24\x00\xc0\xfe\xff", 7, HOTSPOT_FRAME_ABSENT}, /* mov %eax,-0x14000(%rsp) */
        {"\x55", 1, HOTSPOT_FRAME_ABSENT},                         /* push %rbp */
        {"\x48\x83\xec\x30", 4, HOTSPOT_FRAME_RECORD_ONLY},        /* sub $0x30,%rsp */
        {"\x89\x84\x24\x80\x00\x00\x00", 7, HOTSPOT_FRAME_BUILT},  /* mov %eax,0x80(%rsp) */
        {"\x48\x83\xc4\x30", 4, HOTSPOT_FRAME_BUILT},              /* add $0x30,%rsp */
        {"\x5d", 1, HOTSPOT_FRAME_RECORD_ONLY},                    /* pop %rbp */
        {"\x49\x3b\xa7\x40\x03\x00\x00", 7, HOTSPOT_FRAME_ABSENT}, /* cmp 0x340(%r15),%rsp */
        {"\x0f\x87\x1f\x00\x00\x00", 6, HOTSPOT_FRAME_ABSENT},     /* ja */
        {"\xc3", 1, HOTSPOT_FRAME_ABSENT},                         /* ret */
    };
    uint8_t code[2048] = {0};
    size_t size = 0, prologue = 12;
    for (size_t i = 0; i < sizeof(method) / sizeof(*method); size += method[i++].size)
        memcpy(code + size, method[i].bytes, method[i].size);
    for (size_t i = 0, at = 0; at < size; at += method[i++].size)
        assert_int_equal(hotspot_compiled_frame(code + at, at < prologue ? prologue - at : 0, 0x40),
                         method[i].frame);
    assert_true(hotspot_has_return(code, size));
    assert_false(hotspot_has_return(code, prologue));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_follow_the_coding_of_their_version),
        cmocka_unit_test(a_line_table_may_go_back_and_must_end),
        cmocka_unit_test(each_instruction_of_a_prologue_and_an_epilogue_has_its_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
