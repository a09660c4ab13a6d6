/*
 * An ELF image is what the loader sees of a file: its segments and build id. It is read with
 * pread alone, because other users' files get truncated under a mapping, and nothing in the
 * file is trusted.
 */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/base/vector.h"

enum {
    BUILD_ID_MAX = 64
};

struct build_id {
    uint8_t size; /* 0 when there is none. */
    uint8_t bytes[BUILD_ID_MAX];
};

struct build_id_text {
    char text[2 * BUILD_ID_MAX + 1];
};

struct build_id_text build_id_format(const struct build_id *id);
bool build_id_equals(const struct build_id *left, const struct build_id *right);

/* Looks in a run of ELF notes, such as /sys/kernel/notes. */
struct build_id build_id_from_notes(const void *bytes, size_t size);

/* Reads exactly @size bytes, in place of pread. */
struct elf_reader {
    bool (*read)(void *context, void *bytes, size_t size, uint64_t offset);
    void *context;
};

/* Reads through @reader if it is set, and else from @fd. */
bool elf_read_at(int fd, struct elf_reader reader, void *bytes, size_t size, uint64_t offset);

/* Returns false unless @fd is a little-endian ELF file. A 32-bit file's header is widened. */
bool elf_read_header(int fd, Elf64_Ehdr *header, uint64_t *file_size);

struct elf_image {
    int fd;                   /* Not owned. */
    struct elf_reader reader; /* Optional. It takes the place of @fd. */
    Elf64_Ehdr header;        /* A 32-bit file's headers are widened. */
    uint64_t file_size;
    VECTOR(Elf64_Phdr) segments;
    struct build_id build_id;
};

/* Returns false, with an empty image, unless @fd is a little-endian ELF file. */
bool elf_image_init(struct elf_image *image, int fd);
void elf_image_deinit(struct elf_image *image);

static inline bool elf_image_is_64_bit(const struct elf_image *image)
{
    return image->header.e_ident[EI_CLASS] == ELFCLASS64;
}

/* Returns the first segment of that type, or NULL. */
const Elf64_Phdr *elf_image_segment(const struct elf_image *image, uint32_t type);

/* Whether a dynamic loader has to run first, as for nearly every library. */
bool elf_image_needs_loader(const struct elf_image *image);

/* Finds the ELF address of the byte at @offset in the file, through the PT_LOAD that holds it. */
bool elf_image_address_of(const struct elf_image *image, uint64_t offset, uint64_t *address);

bool elf_image_read_at(const struct elf_image *image, void *bytes, size_t size, uint64_t offset);

/* Reads up to @size bytes at an ELF address, stopping where its segment ends. Returns the count. */
size_t elf_image_read(const struct elf_image *image, uint64_t address, void *bytes, size_t size);
