#include "lib/collect/heap_returns.h"

#if HAVE_BPF && defined(__x86_64__)

#include "lib/base/file.h"
#include "lib/base/hash_map.h"
#include "lib/base/scope.h"
#include "lib/elf/eh_frame.h"
#include "lib/unwind/arch/instruction.h"

enum {
    MAX_INSTRUCTIONS = 1 << 16,
    MAX_PROBES = 256
};

DEFINE_HASH_MAP(address_set, bool)

struct search {
    struct allocator *allocator;
    struct elf_image image;
    struct eh_frame eh_frame;
    struct address_set seen;
    VECTOR(uint64_t) pending;
};

/* Returns 0 if there is no code at @address. */
static uint64_t code_offset(const struct elf_image *image, uint64_t address)
{
    vector_for_each (segment, &image->segments)
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            address - segment->p_vaddr < segment->p_filesz)
            return segment->p_offset + address - segment->p_vaddr;
    return 0;
}

/*
 * A probe inside an instruction would corrupt it. So a path stays within its unwind entry: a call that
 * never returns may be followed by anything.
 */
static void follow(struct search *search, uint64_t address)
{
    SCOPED(unwind_entry_deinit) struct unwind_entry function = {0};
    if (!eh_frame_find(&search->eh_frame, address, &function))
        return;
    while (address < function.end && !address_set_get(&search->seen, address) &&
           search->seen.count < MAX_INSTRUCTIONS) {
        *address_set_put(&search->seen, address) = true;
        uint8_t code[INSTRUCTION_MAX_BYTES];
        size_t size = function.end - address < sizeof(code) ? function.end - address : sizeof(code);
        uint64_t offset = code_offset(&search->image, address);
        if (!offset || !file_read_at(search->image.fd, code, size, offset))
            return;
        struct instruction instruction = instruction_decode(code, size, address);
        enum instruction_kind kind = instruction.kind;
        if (kind == INSTRUCTION_RETURN && search->allocator->functions.count < MAX_PROBES)
            vector_push(&search->allocator->functions,
                        (struct allocator_function){offset, HEAP_NEW_RETURN, address});
        if (kind == INSTRUCTION_JUMP || kind == INSTRUCTION_BRANCH)
            vector_push(&search->pending, instruction.target);
        if (kind == INSTRUCTION_RETURN || kind == INSTRUCTION_JUMP || kind == INSTRUCTION_HALT ||
            kind == INSTRUCTION_UNKNOWN)
            return;
        address += instruction.size;
    }
}

void heap_returns_add(struct allocator *allocator, int fd)
{
    struct search search = {.allocator = allocator};
    /* A jump to a function with probes of its own needs no following. */
    vector_for_each (function, &allocator->functions) {
        if (function->role == HEAP_NEW)
            vector_push(&search.pending, function->address);
        else
            *address_set_put(&search.seen, function->address) = true;
    }
    if (search.pending.count && elf_image_init(&search.image, fd)) {
        eh_frame_init(&search.eh_frame, &search.image);
        while (search.pending.count)
            follow(&search, search.pending.items[--search.pending.count]);
    }
    vector_deinit(&search.pending);
    address_set_deinit(&search.seen);
    eh_frame_deinit(&search.eh_frame);
    elf_image_deinit(&search.image);
}

#endif
