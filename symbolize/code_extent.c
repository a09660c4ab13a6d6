#include "symbolize/code_extent.h"

#if HAVE_ZYDIS

#include <Zydis/Zydis.h>

enum {
    MOST_BYTES = 4096
};

bool code_ends_before(const struct elf_image *image, uint64_t start, uint64_t limit, uint64_t address)
{
    uint8_t code[MOST_BYTES];
    size_t size = image->header.e_machine == EM_X86_64 ? elf_image_read(image, start, code, sizeof(code)) : 0;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction next;
    for (uint64_t offset = 0, furthest = 0;
         ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code + offset, size - offset, &next));) {
        offset += next.length;
        bool is_direct = next.raw.imm[0].is_relative;
        uint64_t target = offset + (uint64_t)next.raw.imm[0].value.s;
        if (is_direct && next.mnemonic != ZYDIS_MNEMONIC_CALL && target < limit - start && target > furthest)
            furthest = target;
        if (start + offset > address || start + furthest > address ||
            (next.mnemonic == ZYDIS_MNEMONIC_JMP && !is_direct))
            return false;
        if ((next.mnemonic == ZYDIS_MNEMONIC_RET || next.mnemonic == ZYDIS_MNEMONIC_JMP) && offset > furthest)
            return true;
    }
    return false;
}

#else

/* No name is better than that of the function before. */
bool code_ends_before(const struct elf_image *image, uint64_t start, uint64_t limit, uint64_t address)
{
    (void)limit;
    return image->header.e_machine == EM_X86_64 && address > start;
}

#endif
