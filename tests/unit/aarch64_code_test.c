/* Assembles arm64 functions with clang, and reads the frame at their label 0. */
#include <fcntl.h>

#include "lib/base/hash.h"
#include "lib/base/text.h"
#include "lib/elf/sections.h"
#include "lib/unwind/arch/aarch64_code.h"
#include "tests/unit/symbol_fixture.h"

#define ENTER "stp x29, x30, [sp, -32]!; mov x29, sp; "
#define LEAVE "ldp x29, x30, [sp], 32; "
#define PLT_JUMP "adrp x16, .; ldr x17, [x16, 8]; add x16, x16, 8; br x17"
#define IN_REGISTER AARCH64_SLOT_IN_REGISTER

static const struct {
    const char *code;
    struct aarch64_frame frame; /* All zero if there must be no answer. */
} cases[] = {
    {"0: subs x0, x0, 1; b.ne 0b; ret", {AARCH64_SP, 0, IN_REGISTER, IN_REGISTER}},
    {"0: paciasp; " ENTER "bl .; " LEAVE "retaa", {AARCH64_SP, 0, IN_REGISTER, IN_REGISTER}},
    {ENTER "0: bl .; " LEAVE "autiasp; ret", {AARCH64_SP, 32, -24, -32}},
    {"0: ldr x30, [sp], 16; add sp, sp, 1, lsl 12; ret", {AARCH64_SP, 4112, -4112, IN_REGISTER}},
    {"0: ldp d8, d9, [sp], 64; ldr q0, [sp], 16; ret", {AARCH64_SP, 80, IN_REGISTER, IN_REGISTER}},
    {"0: sub sp, sp, x0; blr x1; mov sp, x29; " LEAVE "ret", {AARCH64_FP, 32, -24, -32}},
    {"0: mov x29, 1; ret", {AARCH64_SP, 0, IN_REGISTER, AARCH64_SLOT_LOST}},
    {"0: " LEAVE "b 1f; brk 0; 1: " PLT_JUMP, {AARCH64_SP, 32, -24, -32}},
    {"0: stp x16, x30, [sp, -16]!; " PLT_JUMP, {AARCH64_SP, 0, IN_REGISTER, IN_REGISTER}},
    {"stp x16, x30, [sp, -16]!; 0: " PLT_JUMP, {AARCH64_SP, 16, IN_REGISTER, IN_REGISTER}},
    /* The call never returns, and another function follows it. */
    {"0: cbz x0, 1f; bl .; ldr x30, [sp], 96; ret; 1: " LEAVE "ret", {AARCH64_SP, 32, -24, -32}},
    {"0: bl .; " ENTER LEAVE "ret", {0}},
    {"0: b 0b", {0}},
    {"0: ldr x16, [x0]; br x16", {0}},
    {"0: mov sp, x0; " LEAVE "ret", {0}},
    {"0: and sp, x0, -16; ret", {0}},
    {"0: addvl sp, sp, 2; ret", {0}},
    {"0: ld1 {v0.16b}, [sp], 16; ret", {0}},
    {"0: ldr x30, [x0]; ret", {0}},
    {"0: mov x30, x1; ret", {0}},
};

static int assemble(const char *source, struct elf_image *image)
{
    fixture_write("code.s", source);
    fixture_run(
        "clang --target=aarch64-linux-gnu -march=armv8.3-a+sve -nostdlib -shared -fuse-ld=lld code.s");
    int fd = open("a.out", O_RDONLY);
    assert_true(elf_image_init(image, fd));
    return fd;
}

TEST(finds_the_frame_or_gives_no_answer)
{
    SCOPED_FREE char *source = string_copy("");
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        SCOPED_FREE char *earlier = source;
        source =
            string_format("%s%s; udf 0\n.section .rodata; .word 0b - .; .text\n", earlier, cases[i].code);
    }
    SCOPED(elf_image_deinit) struct elf_image image;
    SCOPED_FD int fd = assemble(source, &image);
    Elf64_Shdr labels;
    assert_true(elf_image_section(&image, ".rodata", &labels));
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        int32_t distance;
        uint64_t place = labels.sh_addr + i * sizeof(distance);
        assert_int_equal(elf_image_read(&image, place, &distance, sizeof(distance)), sizeof(distance));
        struct aarch64_frame found, expected = cases[i].frame;
        if (!aarch64_follow_to_return(&image, place + (uint64_t)distance, &found))
            found = (struct aarch64_frame){0};
        if (found.cfa_register != expected.cfa_register || found.cfa_offset != expected.cfa_offset ||
            found.return_slot != expected.return_slot ||
            found.frame_pointer_slot != expected.frame_pointer_slot)
            fail_msg("%s: x%d+%d, slots %d and %d", cases[i].code, found.cfa_register, found.cfa_offset,
                     found.return_slot, found.frame_pointer_slot);
    }
}

/* Files are untrusted. These words are random, but for the registers that are followed and some returns. */
TEST(any_code_gives_a_frame_on_the_stack_or_none)
{
    enum {
        COUNT = 20000
    };
    FILE *noise = fopen("noise", "w");
    assert_non_null(noise);
    for (uint64_t i = 0; i < COUNT; i++) {
        uint32_t word = i % 16 == 15 ? 0xd65f03c0 : (uint32_t)hash_pair(i, 1) | 0x39c;
        fwrite(&word, sizeof(word), 1, noise);
    }
    fclose(noise);
    SCOPED(elf_image_deinit) struct elf_image image;
    SCOPED_FD int fd = assemble("start: .incbin \"noise\"", &image);
    uint64_t start = fixture_symbol("a.out", "start");
    size_t answers = 0;
    for (uint64_t i = 0; i < COUNT + 4; i++) {
        struct aarch64_frame frame;
        if (aarch64_follow_to_return(&image, start + i * AARCH64_INSTRUCTION_BYTES, &frame)) {
            assert_true(frame.cfa_offset >= 0 && frame.return_slot <= 0);
            answers++;
        }
    }
    assert_in_range(answers, COUNT / 16, COUNT - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SYMBOL_TEST(finds_the_frame_or_gives_no_answer),
        SYMBOL_TEST(any_code_gives_a_frame_on_the_stack_or_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
