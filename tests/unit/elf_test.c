/* The section parser and the symbol loop, on files that the assembler and the linker made. */
#include <fcntl.h>

#include "lib/base/file.h"
#include "lib/elf/symbols.h"
#include "tests/unit/symbol_fixture.h"

/* Several pieces' worth, and part of another. */
enum {
    FUNCTIONS = 2500
};

static int link_functions(const char *flag)
{
    fixture_run("seq -f 'f%%g: ret' 0 %d >many.s && gcc %s -nostdlib -shared many.s -o many", FUNCTIONS - 1,
                flag);
    return open("many", O_RDWR);
}

static size_t count_functions(const struct elf_sections *file)
{
    SCOPED(elf_symbols_deinit) struct elf_symbols symbols;
    assert_true(elf_symbols_init(&symbols, file, SHT_SYMTAB));
    assert_false(elf_symbols_load_names(&symbols, FUNCTIONS));
    assert_true(elf_symbols_load_names(&symbols, SIZE_MAX));
    uint64_t first = fixture_symbol("many", "f0"), size = fixture_symbol("many", "f1") - first;
    size_t count = 0;
    Elf64_Sym same;
    for (const Elf64_Sym *symbol; (symbol = elf_symbols_next(&symbols));) {
        const char *name = elf_symbol_name(&symbols, symbol);
        if (*name != 'f')
            continue;
        assert_int_equal(strtoul(name + 1, NULL, 10), count);
        assert_int_equal(symbol->st_value, first + size * count++);
        assert_true(elf_symbols_at(&symbols, symbols.position - 1, &same));
        assert_memory_equal(&same, symbol, sizeof(same));
    }
    assert_null(elf_symbols_next(&symbols));
    assert_false(elf_symbols_at(&symbols, symbols.count, &same));
    return count;
}

TEST(every_symbol_comes_once_and_in_order)
{
#ifdef __x86_64__
    const char *flags[] = {"-m64", "-m32"};
#else
    const char *flags[] = {""};
#endif
    for (size_t i = 0; i < ARRAY_LENGTH(flags); i++) {
        SCOPED_FD int fd = link_functions(flags[i]);
        SCOPED(elf_sections_deinit) struct elf_sections file;
        assert_true(elf_sections_init(&file, fd));
        assert_int_equal(count_functions(&file), FUNCTIONS);
    }
}

TEST(symbols_end_where_the_file_was_cut_meanwhile)
{
    SCOPED_FD int fd = link_functions("");
    SCOPED(elf_sections_deinit) struct elf_sections file;
    SCOPED(elf_symbols_deinit) struct elf_symbols symbols;
    assert_true(elf_sections_init(&file, fd));
    assert_true(elf_symbols_init(&symbols, &file, SHT_SYMTAB));
    assert_int_equal(ftruncate(fd, (off_t)(symbols.table->sh_offset + symbols.table->sh_size / 2)), 0);
    while (elf_symbols_next(&symbols))
        continue;
    assert_in_range(symbols.position, 1, symbols.count / 2);
}

static bool read_through(void *fd, void *bytes, size_t size, uint64_t offset)
{
    return file_read_at(*(int *)fd, bytes, size, offset);
}

TEST(an_image_finds_its_sections_through_its_reader)
{
    SCOPED_FD int fd = link_functions("");
    SCOPED(elf_image_deinit) struct elf_image image;
    assert_true(elf_image_init(&image, fd));
    image.fd = -1;
    image.reader = (struct elf_reader){read_through, &fd};
    Elf64_Shdr section;
    assert_false(elf_image_section(&image, ".absent", &section));
    assert_true(elf_image_section(&image, ".text", &section));
    assert_int_equal(section.sh_addr, fixture_symbol("many", "f0"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SYMBOL_TEST(every_symbol_comes_once_and_in_order),
        SYMBOL_TEST(symbols_end_where_the_file_was_cut_meanwhile),
        SYMBOL_TEST(an_image_finds_its_sections_through_its_reader),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
