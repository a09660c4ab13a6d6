/* Names from symbol tables and kallsyms. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>

#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/elf/image.h"
#include "symbolize/kernel_lookup.h"
#include "tests/unit/symbol_fixture.h"

static const char library_source[] =
    ".macro function name, size\n"
    "  .type \\name, @function\n"
    "  \\name: .cfi_startproc; .fill 16, 1, 0x90; .cfi_endproc\n"
    "  .if \\size; .size \\name, 16; .endif\n"
    ".endm\n"
    ".text\n"
    ".globl sized, unsized, bare, last, __read, versioned_old, _ZN2ns3Box4openEi\n"
    "function sized, 1\n"
    ".fill 16, 1, 0xcc\n"
    "function unsized, 0\n"
    "function private, 1\n"
    "bare: .fill 16, 1, 0x90\n"
    "function __GI___libc_read, 1\n"
    ".weak read; .set read, __GI___libc_read; .set __read, __GI___libc_read\n"
    "function versioned_old, 1\n"
    ".symver versioned_old, versioned@V1\n"
    ".type outer, @function; outer: .fill 8, 1, 0x90; label: .fill 8, 1, 0x90; .size outer, 16\n"
    "function _ZN2ns3Box4openEi, 1\n"
    "function _ZN4core3fmt5write17h0123456789abcdefE, 1\n"
    "function _RNvCs1234_7mycrate4work, 1\n"
    "last: call puts@PLT; call _ZN2ns5otherEv@PLT\n"
    ".section .note.GNU-stack, \"\", @progbits\n";

static void build_library(const char *path, const char *flags)
{
    fixture_write("library.s", library_source);
    fixture_write("versions", "V1 { };");
    fixture_run("cc -shared -Wl,--build-id,--version-script=versions %s -o %s library.s", flags, path);
}

static uint64_t at(const char *name)
{
    return fixture_symbol("full.so", name);
}

static void assert_nameless(struct naming_result result, const char *module, uint64_t start)
{
    SCOPED_FREE char *expected = string_format("%s+0x%" PRIx64, module, start);
    assert_string_equal(result.stack, expected);
    assert_int_equal(result.nameless, 3);
}

TEST(a_gap_never_borrows_a_name)
{
    SYMBOLIZER();
    build_library("full.so", "");
    assert_named(fixture_name(symbolizer, "full.so", at("sized") + 15), "sized");
    assert_nameless(fixture_name(symbolizer, "full.so", at("sized") + 16), "full.so", at("sized") + 16);
    assert_named(fixture_name(symbolizer, "full.so", at("label") + 1), "outer");
}

TEST(neighbours_that_are_named_together_keep_their_own_names)
{
    SYMBOLIZER();
    fixture_write("nested.s", ".type a,@function; .type b,@function; .type c,@function\n"
                              "a: nop; nop; b: nop; nop; .size b, 2; nop; nop; .size a, 6\n"
                              "nop; c: nop; nop; .size c, 2\n");
    fixture_run("cc -shared -nostdlib -o nested.so nested.s");
    const char expected[] = "aabbaa-cc";
    uint64_t start = fixture_symbol("nested.so", "a");
    SCOPED(profile_deinit) struct profile bare, named;
    profile_init(&bare);
    profile_init(&named);
    module_id module = profile_add_module(&bare, "nested.so", "");
    for (size_t i = 0; expected[i]; i++)
        profile_add_frame(&bare, &(struct frame){.address = start + i, .module = module});
    SCOPED_FD int fd = open("nested.so", O_RDONLY);
    struct module_files files[] = {{.fd = -1, .root_fd = -1}, {.fd = fd, .root_fd = -1}};
    symbolizer_name_profile(symbolizer, &(struct unnamed_profile){.profile = &bare, .files = files}, &named);
    char found[sizeof(expected)] = {0};
    for (frame_id id = 1; id < named.frames.count; id++) {
        const struct frame *frame = &named.frames.items[id];
        found[frame->address - start] =
            *(frame->flags & FRAME_NAMELESS ? "-" : profile_string(&named, frame->name));
    }
    assert_string_equal(found, expected);
}

TEST(a_symbol_without_a_size_covers_only_its_own_function)
{
    SYMBOLIZER();
    build_library("full.so", "");
    fixture_run("strip -o stripped.so full.so");
    assert_named(fixture_name(symbolizer, "stripped.so", at("unsized") + 15), "unsized");
    assert_named(fixture_name(symbolizer, "stripped.so", at("bare") + 15), "bare");
    struct naming_result result = fixture_name(symbolizer, "stripped.so", at("private") + 5);
    assert_nameless(result, "stripped.so", at("private"));
    assert_contains(result.notes, "stripped.so: it is stripped. Install its debug package");
    assert_named(fixture_name(symbolizer, "full.so", at("private") + 5), "private");
    assert_named(fixture_name(symbolizer, "full.so", at("_fini")), "_fini");
}

TEST(names_are_public_unversioned_and_demangled)
{
    SYMBOLIZER();
    build_library("full.so", "");
    assert_named(fixture_name(symbolizer, "full.so", at("__read")), "read");
    assert_named(fixture_name(symbolizer, "full.so", at("versioned_old")), "versioned");
    assert_named(fixture_name(symbolizer, "full.so", at("outer") + 16), "ns::Box::open");
    assert_named(fixture_name(symbolizer, "full.so", at("outer") + 32), "core::fmt::write");
    assert_named(fixture_name(symbolizer, "full.so", at("outer") + 48), "mycrate::work");
}

TEST(plt_entries_are_named_for_every_linker)
{
    static const char *const layouts[] = {"-fuse-ld=bfd", "-fuse-ld=bfd -Wl,-z,ibtplt", "-fuse-ld=gold",
                                          "-fuse-ld=lld", "-fuse-ld=mold"};
    for (size_t i = 0; i < ARRAY_LENGTH(layouts); i++) {
        SYMBOLIZER();
        build_library("full.so", layouts[i]);
        const char *calls = "objdump -d --disassemble=last full.so | grep -oP 'call +\\K\\w+'";
        assert_named(fixture_name(symbolizer, "full.so", fixture_number("%s", calls)), "puts@plt");
        assert_named(fixture_name(symbolizer, "full.so", fixture_number("%s | sed 1d", calls) + 6),
                     "ns::other@plt");
    }
}

TEST(a_debug_file_of_another_build_is_never_used)
{
    build_library("full.so", "");
    build_library("other.so", "-Wl,--build-id=0x1234");
    fixture_run("objcopy --only-keep-debug full.so right.debug && cp right.debug lib.debug && "
                "objcopy --strip-all --add-gnu-debuglink=lib.debug full.so lib.so");
    for (int is_right = 1; is_right >= 0; is_right--) {
        SYMBOLIZER();
        struct naming_result result = fixture_name(symbolizer, "lib.so", at("private"));
        assert_int_equal(result.nameless, is_right ? 0 : 3);
        fixture_run("objcopy --only-keep-debug other.so lib.debug");
    }
}

TEST(a_replaced_file_never_lends_its_names)
{
    SYMBOLIZER();
    build_library("full.so", "-Wl,--build-id=0x1234");
    SCOPED_FD int fd = open("full.so", O_RDONLY);
    struct module_files files = {.fd = fd, .root_fd = -1};
    uint64_t sized = at("sized");
    struct naming_result result = fixture_name_with(symbolizer, "full.so", "abcd", files, sized + 1);
    assert_nameless(result, "full.so", sized + 1);
    assert_contains(result.notes, "gone, unreadable or replaced");

    fixture_run("rm full.so");
    assert_named(fixture_name_with(symbolizer, "full.so", "1234", files, sized), "sized");
    files.fd = -1;
    assert_nameless(fixture_name_with(symbolizer, "full.so", "1234", files, sized + 1), "full.so", sized + 1);
}

TEST(a_file_truncated_at_any_point_is_survived)
{
    SYMBOLIZER();
    build_library("full.so", "");
    uint64_t address = at("private");
    assert_named(fixture_name(symbolizer, "full.so", address), "private");
    SCOPED_FD int fd = open("full.so", O_RDWR);
    for (off_t size = lseek(fd, 0, SEEK_END) - 100; size > 0; size -= 211) {
        assert_int_equal(ftruncate(fd, size), 0);
        assert_int_equal(fixture_name(symbolizer, "full.so", address).nameless, 3);
    }
}

TEST(the_vdso_is_named)
{
    SYMBOLIZER();
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); /* NOLINT */
    SCOPED_FD int fd = open("vdso", O_RDWR | O_CREAT, 0600);
    assert_int_equal(file_write_all(fd, header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)), 0);
    uint64_t address = fixture_number("nm -D vdso | grep _clock_gettime");
    struct naming_result result =
        fixture_name_with(symbolizer, "[vdso]", "", (struct module_files){.fd = fd, .root_fd = -1}, address);
    assert_contains(result.stack, "clock_gettime");
}

static const char kallsyms_text[] = "ffffffff81000000 T _stext\n"
                                    "ffffffff81000000 T startup_64\n"
                                    "ffffffff810000f0 T __pfx_do_syscall_64\n"
                                    "ffffffff81000100 T do_syscall_64\n"
                                    "ffffffff81000100 t alias\n"
                                    "ffffffff81000200 T _etext\n"
                                    "ffffffffc0000100 t nft_last\t[nf_tables]\n"
                                    "ffffffffc0000000 t nft_do_chain\t[nf_tables]\n"
                                    "ffffffffc0100000 t bpf_prog_1_old\t[bpf]\n";

TEST(kernel_frames_are_named_within_their_symbols)
{
    fixture_write("kallsyms", kallsyms_text);
    fixture_write("modules", "nf_tables 4096 1 - Live 0xffffffffc0000000\n");
    SYMBOLIZER(.kallsyms_path = "kallsyms");
    struct naming_result result = fixture_name_kernel(symbolizer, 0xffffffff810001ff, NULL);
    assert_string_equal(result.stack, "do_syscall_64");
    assert_string_equal(result.module, "[kernel]");
    assert_named(fixture_name_kernel(symbolizer, 0xffffffff81000000, NULL), "startup_64");
    assert_named(fixture_name_kernel(symbolizer, 0xffffffff81000200, NULL), "[unknown]");
    result = fixture_name_kernel(symbolizer, 0xffffffffc0000010, NULL);
    assert_string_equal(result.stack, "nft_do_chain");
    assert_string_equal(result.module, "[nf_tables]");
    assert_named(fixture_name_kernel(symbolizer, 0xffffffffc0001000, NULL), "[unknown]");
}

TEST(kernel_code_loaded_later_is_named)
{
    fixture_write("kallsyms", kallsyms_text);
    fixture_write("modules", "nf_tables 4096 1 - Live 0xffffffffc0000000\n");
    SYMBOLIZER(.kallsyms_path = "kallsyms");
    assert_named(fixture_name_kernel(symbolizer, 0xffffffffc0100010, NULL), "bpf_prog_1_old");
    struct kernel_symbol program = {0xffffffffc0100000, 0x80, "bpf_prog_2_new"};
    assert_named(fixture_name_kernel(symbolizer, 0xffffffffc0100010, &program), "bpf_prog_2_new");
    assert_named(fixture_name_kernel(symbolizer, 0xffffffffc0100010, NULL), "bpf_prog_2_new");
    assert_named(fixture_name_kernel(symbolizer, 0xffffffffc0100080, NULL), "[unknown]");

    /* A change of use counts alone is no reason to read the symbols again. */
    fixture_run("printf 'ffffffffc0002000 t br_handle_frame\\t[bridge]\\n' >>kallsyms");
    fixture_write("modules", "nf_tables 4096 7 - Live 0xffffffffc0000000\n");
    assert_named(fixture_name_kernel(symbolizer, 0xffffffffc0002000, NULL), "[unknown]");
    fixture_run("echo 'bridge 4096 0 - Live 0xffffffffc0002000' >>modules");
    assert_named(fixture_name_kernel(symbolizer, 0xffffffffc0002000, NULL), "br_handle_frame");
}

TEST(hidden_kernel_addresses_get_the_remedy)
{
    fixture_write("kallsyms", "0000000000000000 T _stext\n0000000000000000 T do_syscall_64\n");
    SYMBOLIZER(.kallsyms_path = "kallsyms");
    struct naming_result result = fixture_name_kernel(symbolizer, 0xffffffff81000100, NULL);
    assert_string_equal(result.stack, "[unknown]");
    assert_int_equal(result.nameless, 3);
    assert_contains(result.notes, "kernel.kptr_restrict");
}

TEST(named_frames_labels_and_times_pass_through)
{
    SYMBOLIZER();
    SCOPED(profile_deinit) struct profile from;
    SCOPED(profile_deinit) struct profile to;
    profile_init(&from);
    profile_init(&to);
    profile_add_value_type(&from, "inuse_space", "bytes");
    struct label label = {profile_intern(&from, "comm"), profile_intern(&from, "node")};
    stack_id stack =
        stack_trie_push(&from.stacks, STACK_EMPTY, profile_add_named_frame(&from, FRAME_JIT, "_Z1fv"));
    stack = stack_trie_push(&from.stacks, stack, profile_add_frame(&from, &(struct frame){.address = 7}));
    profile_add_row(&from, (struct row){stack, profile_add_labels(&from, &label, 1), 42}, (double[]){4096});
    symbolizer_name_profile(symbolizer, &(struct unnamed_profile){.profile = &from}, &to);

    struct row row = to.rows.items[0];
    assert_int_equal(row.time, 42);
    assert_int_equal(profile_label_value(&to, row.labels, profile_intern(&to, "comm")),
                     profile_intern(&to, "node"));
    assert_string_equal(profile_string(&to, profile_leaf(&to, row.stack)->name), "[unknown]");
    assert_string_equal(profile_string(&to, profile_leaf(&to, profile_caller(&to, row.stack))->name),
                        "_Z1fv");
    assert_int_equal(to.quality[QUALITY_NAMELESS], 1);
}

TEST(unusable_options_are_refused)
{
    struct symbolizer *symbolizer;
    fixture_write("vmlinuz", "not ELF");
    assert_fails_with(symbolizer_create(&(struct symbolizer_options){.vmlinux = "none"}, &symbolizer),
                      "none");
    assert_fails_with(symbolizer_create(&(struct symbolizer_options){.vmlinux = "vmlinuz"}, &symbolizer),
                      "not an ELF file");
    struct symbolizer_options options = {.debug_directories = {(const char *[]){"vmlinuz"}, 1, 1}};
    assert_fails_with(symbolizer_create(&options, &symbolizer), "--debug-dir vmlinuz");
}

TEST(the_kernel_gives_the_same_names_as_kallsyms)
{
    SCOPED(kallsyms_deinit) struct kallsyms whole, excerpt;
    kallsyms_init(&whole, "/proc/kallsyms");
    kallsyms_init(&excerpt, "/proc/kallsyms");
    kallsyms_refresh(&whole);
    struct kernel_lookup *lookup = whole.failure ? NULL : kernel_lookup_create();
    size_t asked = 0, answered = 0;
    for (size_t i = whole.entries.count; lookup && i > 7; i -= 7) {
        uint64_t address = whole.entries.items[i - 1].start + i % 2;
        struct kernel_place expected, told;
        if (!kallsyms_find(&whole, address, &expected))
            continue;
        asked++;
        if (!kernel_lookup_find(lookup, address, &told))
            continue;
        answered++;
        kallsyms_add_excerpt(&excerpt, told);
        assert_true(kallsyms_find(&excerpt, address, &told));
        assert_string_equal(told.name, expected.name);
        assert_string_equal(told.module, expected.module);
        assert_int_equal(told.start, expected.start);
    }
    if (lookup) {
        assert_in_range(answered, asked - asked / 100, asked);
        assert_false(kernel_lookup_find(lookup, 0x1000, &(struct kernel_place){0}));
        assert_int_equal(kallsyms_text_start(&excerpt), whole.text_start);
    }
    kernel_lookup_destroy(lookup);
    if (!asked)
        print_message("not compared: this takes root, and BPF\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SYMBOL_TEST(a_gap_never_borrows_a_name),
        SYMBOL_TEST(neighbours_that_are_named_together_keep_their_own_names),
        SYMBOL_TEST(a_symbol_without_a_size_covers_only_its_own_function),
        SYMBOL_TEST(names_are_public_unversioned_and_demangled),
        SYMBOL_TEST(plt_entries_are_named_for_every_linker),
        SYMBOL_TEST(a_debug_file_of_another_build_is_never_used),
        SYMBOL_TEST(a_replaced_file_never_lends_its_names),
        SYMBOL_TEST(a_file_truncated_at_any_point_is_survived),
        SYMBOL_TEST(the_vdso_is_named),
        SYMBOL_TEST(kernel_frames_are_named_within_their_symbols),
        SYMBOL_TEST(kernel_code_loaded_later_is_named),
        SYMBOL_TEST(the_kernel_gives_the_same_names_as_kallsyms),
        SYMBOL_TEST(hidden_kernel_addresses_get_the_remedy),
        SYMBOL_TEST(named_frames_labels_and_times_pass_through),
        SYMBOL_TEST(unusable_options_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
