#include "lib/source/bpf/probe_site.h"

#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/memory.h"

enum {
    LONGEST_SKIP = 24,
    LONGEST_INSTRUCTION = 15,
};

/* What allocators begin with. None changes an argument or the stack pointer. */
static const struct {
    const char *start;
    size_t length;
} harmless[] = {
    {"\xf3\x0f\x1e\xfa", 4}, /* endbr64 */
    {"\x48\x85\xff", 3},     /* test %rdi,%rdi */
    {"\x48\x81\xff", 7},     /* cmp $N,%rdi */
    {"\x48\x81\xfe", 7},     /* cmp $N,%rsi */
    {"\x49\x89\xf8", 3},     /* mov %rdi,%r8 */
};

static size_t harmless_length(const uint8_t *code)
{
    for (size_t i = 0; i < ARRAY_LENGTH(harmless); i++)
        if (memcmp(code, harmless[i].start, strlen(harmless[i].start)) == 0)
            return harmless[i].length;
    return 0;
}

static bool is_emulated(const uint8_t *code)
{
    bool is_push = (code[code[0] == 0x41] & 0xf8) == 0x50;
    bool is_branch = (code[0] & 0xf0) == 0x70 || (code[0] == 0x0f && (code[1] & 0xf0) == 0x80);
    return is_push || is_branch || code[0] == 0xe9 || code[0] == 0xeb;
}

size_t probe_site_offset(int fd, uint64_t offset)
{
    uint8_t code[LONGEST_SKIP + LONGEST_INSTRUCTION];
    if (pread(fd, code, sizeof(code), (off_t)offset) != (ssize_t)sizeof(code))
        return 0;
    size_t skipped = 0;
    for (size_t length; skipped < LONGEST_SKIP && (length = harmless_length(code + skipped));)
        skipped += length;
    return is_emulated(code + skipped) ? skipped : 0;
}
