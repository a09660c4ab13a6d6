#include "lib/unwind/rule.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "lib/base/scope.h"

#define SECTION_NAMES "\0.shstrtab\0.eh_frame"

/*
 * libdw gets a tiny ELF file that holds the one entry. Given the real file it would map or
 * read all of it, keep every entry that it ever parsed, and at times search them one by one.
 */
struct tiny_elf {
    Elf64_Ehdr header;
    Elf64_Shdr sections[3];
    char names[24];
    uint8_t eh_frame[];
};

static struct tiny_elf *wrap_entry(const struct unwind_entry *entry, size_t *size)
{
    size_t section_size = entry->bytes.count + sizeof(uint32_t);
    *size = sizeof(struct tiny_elf) + section_size;
    struct tiny_elf *elf = memory_allocate(*size, 1);
    elf->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = ARCH_ELF_MACHINE,
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(struct tiny_elf, sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = ARRAY_LENGTH(elf->sections),
        .e_shstrndx = 1,
    };
    memcpy(elf->names, SECTION_NAMES, sizeof(SECTION_NAMES));
    elf->sections[1] = (Elf64_Shdr){.sh_name = 1,
                                    .sh_type = SHT_STRTAB,
                                    .sh_offset = offsetof(struct tiny_elf, names),
                                    .sh_size = sizeof(SECTION_NAMES)};
    /* The FDE keeps its address, since its pointers are relative to that. */
    elf->sections[2] = (Elf64_Shdr){.sh_name = sizeof("\0.shstrtab"),
                                    .sh_type = SHT_PROGBITS,
                                    .sh_addr = entry->fde_address - entry->cie_size,
                                    .sh_offset = offsetof(struct tiny_elf, eh_frame),
                                    .sh_size = section_size};
    memcpy(elf->eh_frame, entry->bytes.items, entry->bytes.count);
    uint32_t cie_distance = (uint32_t)entry->cie_size + 4;
    memcpy(elf->eh_frame + cie_distance, &cie_distance, sizeof(cie_distance));
    return elf;
}

static bool read_cfa(Dwarf_Frame *frame, struct rule *rule)
{
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_frame_cfa(frame, &operations, &count) != 0 || count != 1 || operations->atom != DW_OP_bregx)
        return false;
    rule->cfa_register = (uint8_t)operations->number;
    rule->cfa_offset = (int32_t)operations->number2;
    return operations->number < ARCH_REGISTER_COUNT && rule->cfa_offset == (int64_t)operations->number2;
}

static bool read_saved(Dwarf_Frame *frame, int number, arch_slot *saved)
{
    Dwarf_Op storage[3], *operations;
    size_t count;
    if (dwarf_frame_register(frame, number, storage, &operations, &count) != 0)
        return false;
    if (count == 0) {
        /* libdw's defaults for x86-64 leave rbx undefined, although every call preserves it. */
        *saved = operations && number == ARCH_RA ? SAVED_LOST : SAVED_UNCHANGED;
        return true;
    }
    if (count != 2 || operations[0].atom != DW_OP_call_frame_cfa || operations[1].atom != DW_OP_plus_uconst)
        return false;
    *saved = (arch_slot)operations[1].number;
    return *saved == (int64_t)operations[1].number && *saved != SAVED_LOST;
}

static struct rule read_rule(Dwarf_Frame *frame)
{
    static const uint8_t numbers[] = {ARCH_SAVED_REGISTERS};
    bool is_signal = false;
    struct rule rule = {.kind = RULE_SIMPLE};
    bool simple = dwarf_frame_info(frame, NULL, NULL, &is_signal) == ARCH_RA && read_cfa(frame, &rule);
    for (size_t i = 0; i < ARCH_SAVED_COUNT; i++)
        simple &= read_saved(frame, numbers[i], &rule.saved[i]);

    /* Code that switches stacks, like longjmp, says where the stack pointer went. */
    Dwarf_Op storage[3], *operations;
    size_t count;
    if (dwarf_frame_register(frame, ARCH_SP, storage, &operations, &count) != 0 ||
        (count && (count != 2 || operations[1].atom != DW_OP_stack_value)))
        simple = false;

    if (is_signal)
        rule.kind = RULE_SIGNAL;
    else if (rule.saved[SAVED_RA] == SAVED_LOST)
        rule.kind = RULE_ROOT;
    else if (!simple)
        rule.kind = RULE_COMPLEX;
    return rule;
}

struct rule rule_from_entry(const struct unwind_entry *entry, uint64_t address)
{
    size_t size;
    SCOPED_FREE struct tiny_elf *file = wrap_entry(entry, &size);
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)file, size);
    Dwarf_CFI *cfi = elf ? dwarf_getcfi_elf(elf) : NULL;
    Dwarf_Frame *frame = NULL;
    struct rule rule = {.kind = RULE_NONE};
    if (cfi && dwarf_cfi_addrframe(cfi, address, &frame) == 0)
        rule = read_rule(frame);
    free(frame);
    dwarf_cfi_end(cfi);
    elf_end(elf);
    return rule;
}

bool rule_keeps_frame_pointer(const struct rule *rule)
{
    return rule->kind == RULE_FRAME_POINTER || rule->has_record ||
           (rule->kind == RULE_SIMPLE && rule->cfa_register == ARCH_FP &&
            rule->saved[SAVED_FP] == -rule->cfa_offset && rule->saved[SAVED_RA] == 8 - rule->cfa_offset);
}
