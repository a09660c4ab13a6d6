#include "lib/elf/image.h"

#include <sys/stat.h>

#include "lib/base/cursor.h"
#include "lib/base/file.h"
#include "lib/base/scope.h"

enum {
    MAX_DYNAMIC_WORDS = 256,
    MAX_SEGMENTS = 1024,
    MAX_NOTE_BYTES = 4096,
};

struct build_id_text build_id_format(const struct build_id *id)
{
    static const char digits[] = "0123456789abcdef";
    struct build_id_text result = {{0}};
    for (size_t i = 0; i < id->size; i++) {
        result.text[2 * i] = digits[id->bytes[i] >> 4];
        result.text[2 * i + 1] = digits[id->bytes[i] & 15];
    }
    return result;
}

bool build_id_equals(const struct build_id *left, const struct build_id *right)
{
    return left->size == right->size && memcmp(left->bytes, right->bytes, left->size) == 0;
}

bool elf_read_at(int fd, struct elf_reader reader, void *bytes, size_t size, uint64_t offset)
{
    return reader.read ? reader.read(reader.context, bytes, size, offset)
                       : file_read_at(fd, bytes, size, offset);
}

bool elf_image_read_at(const struct elf_image *image, void *bytes, size_t size, uint64_t offset)
{
    return elf_read_at(image->fd, image->reader, bytes, size, offset);
}

static void widen_header(Elf64_Ehdr *header)
{
    Elf32_Ehdr narrow;
    memcpy(&narrow, header, sizeof(narrow));
    header->e_entry = narrow.e_entry;
    header->e_phoff = narrow.e_phoff;
    header->e_shoff = narrow.e_shoff;
    header->e_flags = narrow.e_flags;
    header->e_ehsize = narrow.e_ehsize;
    header->e_phentsize = narrow.e_phentsize;
    header->e_phnum = narrow.e_phnum;
    header->e_shentsize = narrow.e_shentsize;
    header->e_shnum = narrow.e_shnum;
    header->e_shstrndx = narrow.e_shstrndx;
}

bool elf_read_header(int fd, Elf64_Ehdr *header, uint64_t *file_size)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !file_read_at(fd, header, sizeof(*header), 0) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_DATA] != ELFDATA2LSB)
        return false;
    *file_size = (uint64_t)status.st_size;
    if (header->e_ident[EI_CLASS] == ELFCLASS32)
        widen_header(header);
    return header->e_ident[EI_CLASS] == ELFCLASS32 || header->e_ident[EI_CLASS] == ELFCLASS64;
}

static bool read_segments(struct elf_image *image)
{
    size_t count = image->header.e_phnum;
    size_t size = elf_image_is_64_bit(image) ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
    if (count > MAX_SEGMENTS || (count && image->header.e_phentsize != size))
        return false;
    vector_resize(&image->segments, count);
    if (elf_image_is_64_bit(image))
        return elf_image_read_at(image, image->segments.items, count * sizeof(Elf64_Phdr),
                                 image->header.e_phoff);

    SCOPED_FREE Elf32_Phdr *narrow = memory_allocate(count, sizeof(*narrow));
    if (!elf_image_read_at(image, narrow, count * sizeof(*narrow), image->header.e_phoff))
        return false;
    for (size_t i = 0; i < count; i++)
        image->segments.items[i] = (Elf64_Phdr){
            .p_type = narrow[i].p_type,
            .p_flags = narrow[i].p_flags,
            .p_offset = narrow[i].p_offset,
            .p_vaddr = narrow[i].p_vaddr,
            .p_filesz = narrow[i].p_filesz,
            .p_memsz = narrow[i].p_memsz,
            .p_align = narrow[i].p_align,
        };
    return true;
}

struct build_id build_id_from_notes(const void *bytes, size_t size)
{
    struct build_id result = {0};
    for (struct cursor notes = cursor_over(bytes, size); notes.left && !result.size;) {
        uint32_t name_size = cursor_u32(&notes), id_size = cursor_u32(&notes), type = cursor_u32(&notes);
        const char *name = cursor_bytes(&notes, name_size);
        cursor_bytes(&notes, -name_size & 3);
        const void *id = cursor_bytes(&notes, id_size);
        if (!notes.failed && type == NT_GNU_BUILD_ID && name_size == 4 && memcmp(name, "GNU", 4) == 0 &&
            id_size <= BUILD_ID_MAX) {
            result.size = (uint8_t)id_size;
            memcpy(result.bytes, id, id_size);
        }
        cursor_bytes(&notes, -id_size & 3);
    }
    return result;
}

static void read_build_id(struct elf_image *image, const Elf64_Phdr *segment)
{
    uint8_t bytes[MAX_NOTE_BYTES];
    size_t size = segment->p_filesz < sizeof(bytes) ? segment->p_filesz : sizeof(bytes);
    if (elf_image_read_at(image, bytes, size, segment->p_offset))
        image->build_id = build_id_from_notes(bytes, size);
}

bool elf_image_init(struct elf_image *image, int fd)
{
    *image = (struct elf_image){.fd = fd};
    if (!elf_read_header(fd, &image->header, &image->file_size) || !read_segments(image)) {
        elf_image_deinit(image);
        return false;
    }
    vector_for_each (segment, &image->segments)
        if (segment->p_type == PT_NOTE && !image->build_id.size)
            read_build_id(image, segment);
    return true;
}

void elf_image_deinit(struct elf_image *image)
{
    vector_deinit(&image->segments);
    *image = (struct elf_image){.fd = -1};
}

const Elf64_Phdr *elf_image_segment(const struct elf_image *image, uint32_t type)
{
    vector_for_each (segment, &image->segments)
        if (segment->p_type == type)
            return segment;
    return NULL;
}

bool elf_image_needs_loader(const struct elf_image *image)
{
    const Elf64_Phdr *dynamic = elf_image_segment(image, PT_DYNAMIC);
    Elf32_Sword words[MAX_DYNAMIC_WORDS];
    size_t size = dynamic ? elf_image_read(image, dynamic->p_vaddr, words, sizeof(words)) : 0;
    /* In either class, an entry's first word tells its tag. */
    size_t step = (elf_image_is_64_bit(image) ? sizeof(Elf64_Dyn) : sizeof(Elf32_Dyn)) / sizeof(*words);
    for (size_t i = 0; i < size / sizeof(*words) && words[i] != DT_NULL; i += step)
        if (words[i] == DT_NEEDED || words[i] == DT_INIT)
            return true;
    return elf_image_segment(image, PT_INTERP);
}

bool elf_image_address_of(const struct elf_image *image, uint64_t offset, uint64_t *address)
{
    vector_for_each (segment, &image->segments)
        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    return false;
}

size_t elf_image_read(const struct elf_image *image, uint64_t address, void *bytes, size_t size)
{
    vector_for_each (segment, &image->segments) {
        uint64_t skipped = address - segment->p_vaddr;
        if (segment->p_type != PT_LOAD || skipped >= segment->p_filesz)
            continue;
        if (size > segment->p_filesz - skipped)
            size = segment->p_filesz - skipped;
        return elf_image_read_at(image, bytes, size, segment->p_offset + skipped) ? size : 0;
    }
    return 0;
}
