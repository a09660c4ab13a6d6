#include "symbolize/plt.h"

#include "lib/base/cursor.h"
#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "symbolize/search.h"

enum {
    ENTRY_SIZE = 16,
    MAX_SLOTS = 1 << 20,
    MAX_RELOCATIONS = 1 << 23
};

static const Elf64_Shdr *plt_section_at(const struct elf_sections *file, uint64_t address)
{
    vector_for_each (section, &file->headers) {
        if (!(section->sh_flags & SHF_EXECINSTR) || address - section->sh_addr >= section->sh_size)
            continue;
        const char *name = elf_section_name(file, section);
        bool is_plt = text_starts_with(name, ".plt") || text_equals(name, ".iplt");
        return is_plt && elf_section_is_in_file(file, section) ? section : NULL;
    }
    return NULL;
}

/* Finds "jmp *slot(%rip)" in an entry of 16 bytes, or in the right one of two 8-byte entries. */
static uint64_t x86_64_slot(const uint8_t *code, uint64_t entry, uint64_t address)
{
    size_t at = 0;
    if (address - entry >= 8 && memcmp(code + 8, "\xff\x25", 2) == 0 && memcmp(code, "\xff\x25", 2) == 0)
        at = 8;
    if (memcmp(code + at, "\xf3\x0f\x1e\xfa", 4) == 0) /* endbr64 */
        at += 4;
    if (memcmp(code + at, "\x41\xbb", 2) == 0) /* mov $index, %r11d */
        at += 6;
    if (code[at] == 0xf2) /* bnd */
        at++;
    struct cursor jump = cursor_over(code + at, ENTRY_SIZE - at);
    if (cursor_u16(&jump) != 0x25ff)
        return 0;
    return entry + at + 6 + (uint64_t)(int32_t)cursor_u32(&jump);
}

/* Decodes "adrp x16, page; ldr x17, [x16, offset]". */
static uint64_t aarch64_slot(const uint8_t *code, uint64_t entry)
{
    struct cursor words = cursor_over(code, ENTRY_SIZE);
    uint32_t adrp = cursor_u32(&words), load = cursor_u32(&words);
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return 0;
    int64_t pages = ((adrp >> 5 & 0x7ffff) << 2) | (adrp >> 29 & 3);
    pages -= (pages & 1 << 20) << 1;
    return (entry & ~UINT64_C(0xfff)) + (uint64_t)(pages * 4096) + (uint64_t)(load >> 10 & 0xfff) * 8;
}

static void add_slot(struct plt *plt, const Elf64_Rela *relocation)
{
    switch (ELF64_R_TYPE(relocation->r_info)) {
    case R_X86_64_JUMP_SLOT:
    case R_X86_64_GLOB_DAT:
    case R_X86_64_IRELATIVE:
    case R_AARCH64_JUMP_SLOT:
    case R_AARCH64_GLOB_DAT:
    case R_AARCH64_IRELATIVE:
        if (plt->slots.count < MAX_SLOTS)
            vector_push(&plt->slots, (struct plt_slot){relocation->r_offset, (uint64_t)relocation->r_addend,
                                                       ELF64_R_SYM(relocation->r_info)});
        break;
    default:
        break;
    }
}

static int compare_slots(const void *left, const void *right)
{
    return COMPARE(((const struct plt_slot *)left)->address, ((const struct plt_slot *)right)->address);
}

static void load_slots(struct plt *plt, const struct elf_sections *file)
{
    Elf64_Rela chunk[1024];
    size_t budget = MAX_RELOCATIONS;
    vector_for_each (section, &file->headers) {
        size_t total = section->sh_size / sizeof(*chunk);
        if (section->sh_type != SHT_RELA || !(section->sh_flags & SHF_ALLOC) || total > budget)
            continue;
        budget -= total;
        for (size_t first = 0, count; first < total; first += count) {
            count = total - first < ARRAY_LENGTH(chunk) ? total - first : ARRAY_LENGTH(chunk);
            if (!file_read_at(file->fd, chunk, count * sizeof(*chunk),
                              section->sh_offset + first * sizeof(*chunk)))
                break;
            for (size_t i = 0; i < count; i++)
                add_slot(plt, &chunk[i]);
        }
    }
    vector_sort(&plt->slots, compare_slots);
    plt->loaded = true;
}

static char *target_name(const struct plt_slot *slot, const struct elf_sections *file,
                         const struct symbol_table *symbols)
{
    if (!slot->symbol) {
        char *name;
        symbol_table_find(symbols, slot->resolver, &name);
        return name;
    }
    Elf64_Sym symbol;
    SCOPED(elf_symbols_deinit) struct elf_symbols dynamic;
    if (!elf_symbols_init(&dynamic, file, SHT_DYNSYM) || !elf_symbols_at(&dynamic, slot->symbol, &symbol))
        return NULL;
    struct name_source names = name_source_of(&dynamic);
    return name_source_read(&names, symbol.st_name);
}

char *plt_name(struct plt *plt, const struct elf_sections *file, const struct symbol_table *symbols,
               uint64_t address)
{
    const Elf64_Shdr *section = file->is_64_bit ? plt_section_at(file, address) : NULL;
    if (!section)
        return NULL;
    uint64_t offset = (address - section->sh_addr) / ENTRY_SIZE * ENTRY_SIZE;
    uint64_t entry = section->sh_addr + offset, left = section->sh_size - offset;
    uint8_t code[ENTRY_SIZE] = {0};
    if (!file_read_at(file->fd, code, left < ENTRY_SIZE ? left : ENTRY_SIZE, section->sh_offset + offset))
        return NULL;
    uint64_t slot =
        file->machine == EM_AARCH64 ? aarch64_slot(code, entry) : x86_64_slot(code, entry, address);
    if (!plt->loaded)
        load_slots(plt, file);
    size_t after = COUNT_UP_TO(plt->slots.items, plt->slots.count, address, slot);
    if (!after || plt->slots.items[after - 1].address != slot)
        return NULL;
    SCOPED_FREE char *target = target_name(&plt->slots.items[after - 1], file, symbols);
    return target ? string_format("%s@plt", target) : NULL;
}

void plt_deinit(struct plt *plt)
{
    vector_deinit(&plt->slots);
    plt->loaded = false;
}
