#include "lib/unwind/arch/hotspot.h"
#include "lib/unwind/arch/instruction.h"
#include "lib/unwind/runtime/hotspot/flow.h"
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

enum {
    CODE = 0x10000,
    POINTS = 0x400,
    SCOPES = 0x800,
    FRAME = 0x40
};

/* Method 1 has 2 inlined, which has 3 inlined at one bytecode and 4 at another. */
enum {
    IN_1 = 1,
    IN_2 = 4,
    IN_3 = 7,
    IN_4 = 13
};
static const uint8_t scopes[] = {0, 0, 1, 5, IN_1, 2, 7, IN_2, 3, 1, IN_1, 2, 9, 10, 4, 1};

#define CALL "\xe8\x00\x10\x00\x00"
#define FOLLOW(code, start, ...) \
    follow(code, sizeof(code) - 1, start, (int32_t[]){__VA_ARGS__}, sizeof((int32_t[]){__VA_ARGS__}))

/* @points has pairs of an offset in the code and a scope. */
static struct flow follow(const char *code, size_t size, uint64_t start, const int32_t *points,
                          size_t points_size)
{
    struct target_memory memory = {0};
    struct vm vm = {.memory = &memory, .version = 17, .items = {[VM_POINT_SCOPE] = 4, [VM_POINT_BYTES] = 8}};
    struct blob blob = {.frame_bytes = FRAME,
                        .code = CODE,
                        .range = {CODE, CODE + size},
                        .stubs = CODE + size,
                        .points = {CODE + POINTS, CODE + POINTS + points_size},
                        .scopes = CODE + SCOPES};
    struct records records = {.vm = &vm, .blob = &blob, .pages_read = 1, .addresses = {CODE}};
    memcpy(records.pages[0], code, size);
    memcpy(records.pages[0] + POINTS, points, points_size);
    memcpy(records.pages[0] + SCOPES, scopes, sizeof(scopes));
    struct flow flow;
    flow_follow(&records, CODE + start, &flow);
    return flow;
}

static uint32_t innermost(struct flow flow)
{
    return flow.chain.count ? flow.chain.links[flow.chain.count - 1].method : 0;
}

TEST(an_instruction_is_in_the_methods_that_all_its_paths_share)
{
    /* A jmp and a je over the first call. */
    assert_int_equal(innermost(FOLLOW("\xeb\x05" CALL CALL, 0, 7, IN_3, 12, IN_4)), 4);
    assert_int_equal(innermost(FOLLOW("\x74\x05" CALL CALL, 0, 7, IN_3, 12, IN_4)), 2);
    /* One path returns, and one jumps through a table. */
    assert_int_equal(innermost(FOLLOW("\x74\x05" CALL "\xc3", 0, 7, IN_3)), 0);
    assert_int_equal(innermost(FOLLOW("\x74\x05" CALL "\xff\xe0", 0, 7, IN_3)), 0);
    /* dec %ecx and jne make a loop. Then comes the poll of the loop around it, or only a call. */
    assert_int_equal(innermost(FOLLOW("\xff\xc9\x75\xfc\x41\x85\x02\xeb\xf7", 2, 4, IN_3)), 3);
    assert_int_equal(innermost(FOLLOW("\xff\xc9\x75\xfc" CALL, 2, 9, IN_3)), 0);
    /* A loop's test comes after its poll, and one way leads out. */
    assert_int_equal(innermost(FOLLOW("\x41\x85\x02\xff\xc9\x75\xf9\xc3", 5, 0, IN_3)), 3);
    /* A second jne makes a loop around that one, with no poll of its own. */
    assert_int_equal(innermost(FOLLOW("\x41\x85\x02\xff\xc9\x75\xf9\x75\xf7\xc3", 7, 0, IN_3)), 0);
}

static bool decoders_agree(const uint8_t *code, size_t *common_count)
{
    struct instruction common = instruction_decode_common(code, CODE);
    if (!common.size)
        return true;
    ++*common_count;
    struct instruction any = instruction_decode_any(code, INSTRUCTION_MAX_BYTES, CODE);
    bool has_target =
        any.kind == INSTRUCTION_CALL || any.kind == INSTRUCTION_BRANCH || any.kind == INSTRUCTION_JUMP;
    return common.size == any.size && common.kind == any.kind && !any.popped &&
           (!has_target || common.target == any.target);
}

TEST(the_fast_decoder_agrees_with_zydis_on_every_form)
{
    size_t common_count = 0;
    /* The bits choose the 0x66 prefix, a REX prefix or none, the escape, the opcode, ModRM and two SIBs. */
    for (unsigned bits = 0; bits < 17U << 19; bits++) {
        uint8_t code[INSTRUCTION_MAX_BYTES], *next = code;
        memset(code, bits & 1 ? 0x95 : 0x24, sizeof(code));
        if (bits & 2)
            *next++ = 0x66;
        if (bits >> 19 < 16)
            *next++ = (uint8_t)(0x40 | bits >> 19);
        if (bits & 4)
            *next++ = 0x0f;
        next[0] = (uint8_t)(bits >> 3);
        next[1] = (uint8_t)(bits >> 11);
        if (!decoders_agree(code, &common_count))
            fail_msg("they differ on %02x %02x %02x %02x %02x", code[0], code[1], code[2], code[3], code[4]);
    }
    assert_true(common_count > 1000000);
}

static void assert_end(struct flow flow, enum frame_base base, unsigned place, int offset)
{
    assert_int_equal(flow.end.base, base);
    assert_int_equal(flow.end.place, place);
    assert_int_equal(flow.end.offset, offset);
}

TEST(what_is_pushed_between_safepoints_counts_for_the_frame)
{
    /* push %rcx; pop %rcx */
    assert_end(FOLLOW("\x51\x59" CALL, 0, 7, IN_1), BASE_STACK_POINTER, 0, FRAME);
    assert_end(FOLLOW("\x51\x59" CALL, 1, 7, IN_1), BASE_STACK_POINTER, 0, FRAME + 8);
    /* A barrier's call is no safepoint. add $0x20,%rsp; lea 8(%rsp),%rsp */
    assert_end(FOLLOW(CALL "\x48\x83\xc4\x20\x48\x8d\x64\x24\x08" CALL, 0, 19, IN_1), BASE_STACK_POINTER, 0,
               FRAME + 0x28);
    /* A jump out of the method leaves only the return address. */
    assert_end(FOLLOW("\xe9\x00\x10\x00\x00", 0, 5, 0), BASE_STACK_POINTER, 0, 8);
    /* mov %rsp,%rcx; sub $16,%rsp; push %rcx; pop %rsp */
#define REALIGN "\x48\x8b\xcc\x48\x83\xec\x10\x51\x5c" CALL
    assert_int_equal(FOLLOW(REALIGN, 0, 14, IN_1).end.base, BASE_UNKNOWN);
    assert_end(FOLLOW(REALIGN, 7, 14, IN_1), BASE_REGISTER, 2, FRAME);
    assert_end(FOLLOW(REALIGN, 8, 14, IN_1), BASE_SLOT, 0, FRAME);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_follow_the_coding_of_their_version),
        cmocka_unit_test(a_line_table_may_go_back_and_must_end),
        cmocka_unit_test(each_instruction_of_a_prologue_and_an_epilogue_has_its_frame),
        cmocka_unit_test(an_instruction_is_in_the_methods_that_all_its_paths_share),
        cmocka_unit_test(the_fast_decoder_agrees_with_zydis_on_every_form),
        cmocka_unit_test(what_is_pushed_between_safepoints_counts_for_the_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
