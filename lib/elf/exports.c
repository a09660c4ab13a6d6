#include "lib/elf/exports.h"

enum {
    MAX_DYNAMIC_ENTRIES = 256,
    MAX_CHAIN = 256,
    MAX_NAME_BYTES = 256,
};

static bool read_whole(const struct elf_image *image, uint64_t address, void *bytes, size_t size)
{
    return elf_image_read(image, address, bytes, size) == size;
}

struct elf_exports elf_exports_of(const struct elf_image *image)
{
    struct elf_exports exports = {.image = image};
    const Elf64_Phdr *segment = elf_image_segment(image, PT_DYNAMIC);
    if (!segment || !elf_image_is_64_bit(image))
        return exports;
    Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
    size_t size = elf_image_read(image, segment->p_vaddr, entries,
                                 segment->p_filesz < sizeof(entries) ? segment->p_filesz : sizeof(entries));
    uint64_t table = 0;
    for (size_t i = 0; i < size / sizeof(*entries) && entries[i].d_tag != DT_NULL; i++) {
        if (entries[i].d_tag == DT_SYMTAB)
            exports.symbols = entries[i].d_un.d_ptr;
        if (entries[i].d_tag == DT_STRTAB)
            exports.names = entries[i].d_un.d_ptr;
        if (entries[i].d_tag == DT_GNU_HASH || (entries[i].d_tag == DT_HASH && !exports.is_gnu)) {
            exports.is_gnu = entries[i].d_tag == DT_GNU_HASH;
            table = entries[i].d_un.d_ptr;
        }
    }
    /* The count of buckets, and then for GNU the first hashed symbol and the words of its Bloom filter. */
    uint32_t header[4];
    if (!table || !read_whole(image, table, header, sizeof(header)))
        return exports;
    exports.bucket_count = header[0];
    exports.first_symbol = exports.is_gnu ? header[1] : 0;
    exports.buckets =
        table + (exports.is_gnu ? sizeof(header) + header[2] * sizeof(uint64_t) : 2 * sizeof(uint32_t));
    exports.chains = exports.buckets + exports.bucket_count * sizeof(uint32_t);
    return exports;
}

static uint32_t hash_name(const char *name, bool is_gnu)
{
    uint32_t hash = is_gnu ? 5381 : 0;
    for (const uint8_t *next = (const uint8_t *)name; *next; next++) {
        hash = hash * (is_gnu ? 33 : 16) + *next;
        if (!is_gnu)
            hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    return hash;
}

static bool defines(const struct elf_exports *exports, uint32_t index, const char *name, Elf64_Sym *symbol)
{
    char text[MAX_NAME_BYTES];
    size_t size = strlen(name) + 1;
    return size <= sizeof(text) &&
           read_whole(exports->image, exports->symbols + index * sizeof(*symbol), symbol, sizeof(*symbol)) &&
           symbol->st_shndx != SHN_UNDEF &&
           read_whole(exports->image, exports->names + symbol->st_name, text, size) &&
           memcmp(text, name, size) == 0;
}

bool elf_exports_find(const struct elf_exports *exports, const char *name, Elf64_Sym *symbol)
{
    uint32_t hash = hash_name(name, exports->is_gnu), index, link;
    if (!exports->bucket_count ||
        !read_whole(exports->image, exports->buckets + hash % exports->bucket_count * sizeof(index), &index,
                    sizeof(index)))
        return false;
    for (int steps = 0; index && index >= exports->first_symbol && steps < MAX_CHAIN; steps++) {
        /* GNU has the symbol's hash here, whose low bit ends the chain. The other has the next index. */
        uint64_t place = exports->chains + (index - exports->first_symbol) * sizeof(link);
        if (!read_whole(exports->image, place, &link, sizeof(link)))
            return false;
        if ((!exports->is_gnu || (link | 1) == (hash | 1)) && defines(exports, index, name, symbol))
            return true;
        if (exports->is_gnu && link & 1)
            return false;
        index = exports->is_gnu ? index + 1 : link;
    }
    return false;
}
