#include "symbolize/mini_debug.h"

#include <lzma.h>
#include <sys/mman.h>

#include "lib/base/file.h"
#include "lib/base/scope.h"

enum {
    MAX_MINI_BYTES = 64 << 20
};

int mini_debug_unpack(const struct elf_sections *binary)
{
    const Elf64_Shdr *section = elf_sections_find(binary, ".gnu_debugdata");
    SCOPED_FREE uint8_t *packed = elf_section_read(binary, section, MAX_MINI_BYTES);
    SCOPED(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    if (!packed || lzma_stream_decoder(&stream, 2 * (uint64_t)MAX_MINI_BYTES, 0) != LZMA_OK)
        return -1;
    SCOPED_FD int fd = memfd_create("minidebuginfo", MFD_CLOEXEC);
    stream.next_in = packed;
    stream.avail_in = section->sh_size;
    lzma_ret status = LZMA_OK;
    while (fd >= 0 && status == LZMA_OK && stream.total_out < MAX_MINI_BYTES) {
        uint8_t chunk[1 << 16];
        stream.next_out = chunk;
        stream.avail_out = sizeof(chunk);
        status = lzma_code(&stream, LZMA_FINISH);
        if (file_write_all(fd, chunk, sizeof(chunk) - stream.avail_out))
            return -1;
    }
    return status == LZMA_STREAM_END ? take_fd(&fd) : -1;
}
