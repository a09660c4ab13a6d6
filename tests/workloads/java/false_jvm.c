/*
 * usage: libjvm.so VERSION
 *
 * Passes for a JVM: it has the library's name, exports its tables, and runs generated code.
 * The tables hold only the version.
 */
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

static int version;

static struct entry {
    const char *type, *field, *declaration;
    uint64_t offset;
    void *address;
} entries[2] = {{"Abstract_VM_Version", "_vm_major_version", "int", 0, &version}};

struct entry *gHotSpotVMStructs = entries, *gHotSpotVMTypes = entries + 1;
uint64_t gHotSpotVMStructEntryArrayStride = sizeof(struct entry);
uint64_t gHotSpotVMStructEntryTypeNameOffset = offsetof(struct entry, type);
uint64_t gHotSpotVMStructEntryFieldNameOffset = offsetof(struct entry, field);
uint64_t gHotSpotVMStructEntryTypeStringOffset = offsetof(struct entry, declaration);
uint64_t gHotSpotVMStructEntryOffsetOffset = offsetof(struct entry, offset);
uint64_t gHotSpotVMStructEntryAddressOffset = offsetof(struct entry, address);
uint64_t gHotSpotVMTypeEntryArrayStride = sizeof(struct entry);
uint64_t gHotSpotVMTypeEntryTypeNameOffset = offsetof(struct entry, type);
uint64_t gHotSpotVMTypeEntrySizeOffset = offsetof(struct entry, offset);

static void native_work(void)
{
    for (volatile int i = 0; i < 100000; i++)
        continue;
}

int main(int count, char **arguments)
{
    /* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
    static const char code[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (count != 2 || page == MAP_FAILED)
        return 2;
    version = atoi(arguments[1]);
    memcpy(page, code, sizeof(code));
    while (clock() < 600 * CLOCKS_PER_SEC)
        ((void (*)(void (*)(void)))page)(native_work);
    return 0;
}
