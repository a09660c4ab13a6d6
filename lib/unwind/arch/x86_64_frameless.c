/* Finds out whether a function without an unwind entry has a frame, by following its branches. */
#include "lib/unwind/arch/arch.h"

#if defined(__x86_64__)

#include "lib/elf/image.h"
#include "lib/unwind/arch/instruction.h"

enum {
    MOST_PATHS = 32,
    MOST_INSTRUCTIONS = 256,
};

struct search {
    const struct elf_image *image;
    uint64_t starts[MOST_PATHS];
    size_t path_count, instruction_count;
    bool met_computed_jump;
    bool gave_up; /* On some path. */
};

static struct instruction read_instruction(const struct search *search, uint64_t address)
{
    uint8_t code[INSTRUCTION_MAX_BYTES];
    return instruction_decode(code, elf_image_read(search->image, address, code, sizeof(code)), address);
}

static void add_path(struct search *search, uint64_t start)
{
    for (size_t i = 0; i < search->path_count; i++)
        if (search->starts[i] == start)
            return;
    if (search->path_count < MOST_PATHS)
        search->starts[search->path_count++] = start;
    else
        search->gave_up = true;
}

static bool builds_frame(const struct search *search, struct instruction first, uint64_t address)
{
    if (first.kind != INSTRUCTION_PUSH || first.register_number != ARCH_FP)
        return false;
    struct instruction second = read_instruction(search, address + first.size);
    return second.kind == INSTRUCTION_SAVE_STACK && second.register_number == ARCH_FP;
}

/* Returns true if the path returns, or builds a frame, before anything else moves the stack pointer. */
static bool follow_path(struct search *search, uint64_t address)
{
    while (search->instruction_count++ < MOST_INSTRUCTIONS) {
        struct instruction next = read_instruction(search, address);
        if (next.kind == INSTRUCTION_RETURN || builds_frame(search, next, address))
            return true;
        if (next.kind == INSTRUCTION_JUMP || next.kind == INSTRUCTION_BRANCH)
            add_path(search, next.target);
        bool is_computed_jump = next.kind == INSTRUCTION_UNKNOWN && next.size;
        search->met_computed_jump |= is_computed_jump;
        if (next.kind == INSTRUCTION_JUMP || next.kind == INSTRUCTION_HALT || is_computed_jump)
            return false;
        if (next.popped || !next.size || next.kind == INSTRUCTION_CALL || next.kind == INSTRUCTION_SET_STACK)
            break;
        address += next.size;
    }
    search->gave_up = true;
    return false;
}

bool arch_seems_frameless(const struct elf_image *image, uint64_t address)
{
    struct search search = {.image = image, .starts = {address}, .path_count = 1};
    for (size_t i = 0; i < search.path_count; i++)
        if (follow_path(&search, search.starts[i]))
            return true;
    /* An interpreter's handlers jump from one to the next, and never return. */
    return search.met_computed_jump && !search.gave_up;
}

#endif
