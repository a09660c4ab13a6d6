/* What the interpreted runtimes share. */
#include "lib/base/scope.h"
#include "lib/unwind/runtime/function_cache.h"
#include "lib/unwind/runtime/python/frames.h"
#include "lib/unwind/runtime/splice.h"
#include "lib/unwind/runtime/thread_local.h"
#include "tests/unit/check.h"

enum {
    FRAME_BYTES = 0x100,
    MOST_FRAMES = 32,
};

struct splice_case {
    /* From the innermost: L is the loop, i other C of the interpreter, T a perf map's, and n anything else.
     */
    const char *natives;
    /* Functions, and after each run either | or the position of the native frame that holds its address. */
    const char *runs;
    const char *expected; /* r is a routine. NULL if the stacks disagree. */
    enum stack_end end, cut;
};

static const char letters[] = "a\0b\0c\0d";

static void check_splice(struct splice_case given)
{
    struct user_frame frames[MOST_FRAMES];
    struct walk walk = {.frames = frames, .capacity = MOST_FRAMES};
    for (const char *kind = given.natives; *kind; kind++, walk.count++)
        frames[walk.count] = (struct user_frame){.role = *kind == 'L'   ? ROLE_LOOP
                                                         : *kind == 'i' ? ROLE_INTERPRETER
                                                                        : ROLE_NONE,
                                                 .is_generated = *kind == 'T',
                                                 .name = *kind == 'T' ? "T" : NULL,
                                                 .stack_pointer = (walk.count + 1) * FRAME_BYTES};
    SCOPED(splice_deinit) struct splice splice = {0};
    for (const char *next = given.runs; *next; next++)
        if (*next >= 'a' && *next <= 'd')
            splice_add(&splice, (struct user_frame){.name = letters + (ptrdiff_t)2 * (*next - 'a')});
        else
            splice_end_run(&splice, *next == '|' ? 0 : (uint64_t)(*next - '0' + 1) * FRAME_BYTES + 8);
    enum stack_end end = given.end;
    assert_int_equal(splice_apply(&splice, &walk, &end, given.cut), given.expected != NULL);
    char result[MOST_FRAMES + 1] = "";
    for (size_t i = 0; i < walk.count; i++)
        result[i] = *(frames[i].name ? frames[i].name : &"niLr"[frames[i].role]);
    assert_string_equal(result, given.expected ? given.expected : given.natives);
    assert_int_equal(end, given.cut ? given.cut : given.end);
}

static void runs_replace_their_loops_and_glue(void **state)
{
    (void)state;
    check_splice((struct splice_case){"niLiiniLiini", "ab|c|", .expected = "nrabnrcni"});
    check_splice((struct splice_case){"LiLiii", "a|b", .expected = "abi"});
}

static void a_loop_that_is_starting_has_no_run(void **state)
{
    (void)state;
    check_splice((struct splice_case){"LinLn", "a|", .expected = "rnan"});
    check_splice((struct splice_case){"LinLnLn", "a3", .expected = "rnanLn"});
}

static void an_address_finds_a_loop_that_has_no_symbol(void **state)
{
    (void)state;
    check_splice((struct splice_case){"iiiniin", "ab1c5", .expected = "rabnrcn"});
}

static void stacks_that_disagree_are_left_alone(void **state)
{
    (void)state;
    check_splice((struct splice_case){"Lin", "a|b|", .expected = NULL});
    check_splice((struct splice_case){"inn", "a1", .expected = NULL});
}

static void either_stack_may_fall_short(void **state)
{
    (void)state;
    check_splice((struct splice_case){"Lii", "a|b|cd|", "abcd", .end = STACK_LARGER_THAN_COPY});
    check_splice((struct splice_case){"LnLiLn", "a|b", "anb", .cut = STACK_TOO_DEEP});
}

static void a_perf_maps_frame_is_not_repeated(void **state)
{
    (void)state;
    check_splice((struct splice_case){"LTiLin", "a|bc|", .expected = "Trbcn"});
}

static void a_name_counts_only_for_its_stamp(void **state)
{
    (void)state;
    SCOPED(function_cache_deinit) struct function_cache cache = {0};
    function_cache_add(&cache, 0x1000, 1, (struct function_source){"f", "/a.py", 3, "xy", 2});
    assert_string_equal(function_cache_find(&cache, 0x1000, 1)->label, "f (/a.py:3)");
    assert_memory_equal(function_cache_find(&cache, 0x1000, 1)->detail, "xy", 2);
    assert_null(function_cache_find(&cache, 0x1000, 2));
    for (uint64_t stamp = 2; stamp < 200000; stamp++) {
        function_cache_trim(&cache);
        function_cache_add(&cache, 0x1000, stamp, (struct function_source){.name = "g"});
        assert_true(function_cache_bytes(&cache) < 8 << 20);
    }
}

enum {
    NAME_ADDRESS = 0x1000,
    CODE_ADDRESS = 0x100000, /* Each function is a page further on, and its table of lines follows it. */
    CODE_BYTES = 0x1000,
    TABLE_OFFSET = 0x100,
    TABLE_BYTES = 256 << 10,
    FIRST_LINE = 7,
};

/* A process of Python 3.8 whose tables are as long as they may be, and never change the line. */
static size_t read_python(struct target_memory *memory, uint64_t address, void *bytes, size_t size)
{
    (void)memory;
    memset(bytes, 0, size);
    if (address % CODE_BYTES == 0)
        memcpy(bytes, (uint64_t[]){NAME_ADDRESS, FIRST_LINE, address + TABLE_OFFSET}, size);
    else if (address % CODE_BYTES == TABLE_OFFSET)
        memcpy(bytes, &(uint64_t){TABLE_BYTES}, size);
    return size;
}

static uint64_t python_word(uint64_t kind, uint64_t size, uint64_t value)
{
    return kind | size << PYTHON_KIND_BITS | value << PYTHON_VALUE_SHIFT;
}

/* Lists @calls frames for each of @functions, all at different places. Returns how many have their line. */
static size_t count_python_lines(struct function_cache *cache, size_t reads, size_t functions, size_t calls)
{
    uint64_t tape[2400] = {0};
    const uint16_t name = sizeof(struct python_capture) / sizeof(*tape);
    size_t used = name, lines = 0;
    tape[used++] = python_word(PYTHON_TEXT_1, 1, NAME_ADDRESS);
    tape[used++] = 'f';
    for (size_t i = 0; i < functions; i++) {
        uint64_t position = used, address = CODE_ADDRESS + i * CODE_BYTES;
        struct python_code code = {address + TABLE_OFFSET, name, name, .first_line = FIRST_LINE};
        tape[used++] = python_word(PYTHON_CODE, sizeof(code), address);
        memcpy(tape + used, &code, sizeof(code));
        used += sizeof(code) / sizeof(*tape);
        for (uint64_t place = 0; place < calls; place++)
            tape[used++] = python_word(PYTHON_FRAME, 0, place << PYTHON_CODE_BITS | position);
    }
    struct python_build build = {.minor = 8,
                                 .layout = {.code_first_line = 8, .code_lines = 16, .code_read_size = 24}};
    struct target_memory memory = {&(struct target_reader){.read = read_python}, .reads_left = reads};
    struct walk walk = {.memory = &memory,
                        .sample = &(struct sample){.interpreter = {tape, used * sizeof(*tape)}}};
    SCOPED(splice_deinit) struct splice splice = {0};
    assert_true(python_frames_list(&build, cache, &walk, &splice));
    assert_int_equal(splice.frames.count, functions * calls);
    vector_for_each (frame, &splice.frames) {
        assert_string_equal(frame->name, "f (f:7)");
        lines += frame->line == FIRST_LINE;
    }
    return lines;
}

static void long_tables_of_lines_take_bounded_time_and_memory(void **state)
{
    (void)state;
    SCOPED(function_cache_deinit) struct function_cache cache = {0};
    assert_in_range(count_python_lines(&cache, 1000, 1, 2000), 1, 4);
    assert_in_range(count_python_lines(&cache, 100000, 200, 1), 16, 40);
    assert_true(function_cache_bytes(&cache) < 10 << 20);
}

static void lines_that_could_not_be_read_are_sought_again(void **state)
{
    (void)state;
    SCOPED(function_cache_deinit) struct function_cache cache = {0};
    assert_int_equal(count_python_lines(&cache, 0, 1, 1), 0);
    assert_int_equal(count_python_lines(&cache, 1000, 1, 1), 1);
}

#if defined(__x86_64__)

struct code {
    const char *bytes;
    size_t size;
};

static bool read_code(void *context, void *bytes, size_t size, uint64_t offset)
{
    memcpy(bytes, ((const struct code *)context)->bytes + offset, size);
    return true;
}

static void check_variable(struct code code, struct thread_local_variable expected)
{
    Elf64_Phdr segment = {.p_type = PT_LOAD, .p_filesz = code.size, .p_memsz = code.size};
    struct elf_image image = {
        .reader = {read_code, &code}, .file_size = code.size, .segments = {&segment, 1, 1}};
    struct thread_local_variable found = thread_local_find(&image, 0);
    assert_int_equal(found.model, expected.model);
    assert_int_equal(found.got_entry, expected.got_entry);
    assert_int_equal(found.offset, expected.offset);
}

#define CODE(text) ((struct code){text, sizeof(text) - 1})

static void each_model_of_thread_local_is_read(void **state)
{
    (void)state;
    /* mov %fs:0x28,%rdx; mov %fs:-8,%rax */
    check_variable(CODE("\x64\x48\x8b\x14\x25\x28\0\0\0\x64\x48\x8b\x04\x25\xf8\xff\xff\xff"),
                   (struct thread_local_variable){THREAD_LOCAL_FIXED, 0, -8});
    /* mov %fs:0,%rax; lea -16(%rax),%rax; mov (%rax),%rax */
    check_variable(CODE("\x64\x48\x8b\x04\x25\0\0\0\0\x48\x8d\x40\xf0\x48\x8b\x00"),
                   (struct thread_local_variable){THREAD_LOCAL_FIXED, 0, -16});
    /* mov 0x100(%rip),%rax; mov %fs:(%rax),%rax */
    check_variable(CODE("\x48\x8b\x05\0\1\0\0\x64\x48\x8b\x00"),
                   (struct thread_local_variable){THREAD_LOCAL_GOT_OFFSET, 0x107, 0});
    /* lea 0x100(%rip),%rdi; call __tls_get_addr; mov 0x18(%rax),%rax */
    check_variable(CODE("\x48\x8d\x3d\0\1\0\0\xe8\0\2\0\0\x48\x8b\x40\x18"),
                   (struct thread_local_variable){THREAD_LOCAL_GOT_MODULE, 0x107, 0x18});
    /* lea 0x100(%rip),%rax; call *(%rax); mov %fs:(%rax),%rax */
    check_variable(CODE("\x48\x8d\x05\0\1\0\0\xff\x10\x64\x48\x8b\x00"),
                   (struct thread_local_variable){THREAD_LOCAL_DESCRIPTOR, 0x107, 0});
    /* mov 0x100(%rip),%rax; mov (%rax),%rax; ret */
    check_variable(CODE("\x48\x8b\x05\0\1\0\0\x48\x8b\x00\xc3"), (struct thread_local_variable){0});
}

#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_replace_their_loops_and_glue),
        cmocka_unit_test(a_loop_that_is_starting_has_no_run),
        cmocka_unit_test(an_address_finds_a_loop_that_has_no_symbol),
        cmocka_unit_test(stacks_that_disagree_are_left_alone),
        cmocka_unit_test(either_stack_may_fall_short),
        cmocka_unit_test(a_perf_maps_frame_is_not_repeated),
        cmocka_unit_test(a_name_counts_only_for_its_stamp),
        cmocka_unit_test(long_tables_of_lines_take_bounded_time_and_memory),
        cmocka_unit_test(lines_that_could_not_be_read_are_sought_again),
#if defined(__x86_64__)
        cmocka_unit_test(each_model_of_thread_local_is_read),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
