#include "lib/unwind/arch/aarch64_code.h"

#define AUTIA1716 0xd503219f
#define PUSH_X16_AND_LR 0xa9bf7bf0

enum {
    MAX_INSTRUCTIONS = 4096,
    MAX_FORKS = 256,
    MAX_STORES = 6,
    BLOCK_BYTES = 1024,
    LARGEST_FRAME = 1 << 28,
};

/* What the register @base held at the start, plus @offset. If @is_loaded, the word that was then there. */
struct value {
    uint8_t base; /* 0 if it is unknown. */
    bool is_loaded;
    int32_t offset;
};

/* One way through the code. Only the frame pointer, the link register and the stack pointer are followed. */
struct path {
    uint64_t address;
    unsigned calls;
    struct value fp, lr, sp;
    struct {
        struct value place, value;
    } stores[MAX_STORES];
    size_t store_count;
};

struct search {
    const struct elf_image *image;
    VECTOR(struct path) waiting;
    VECTOR(uint64_t) visited;
    uint64_t block_address;
    size_t block_size;
    uint8_t block[BLOCK_BYTES];
};

enum outcome {
    GOES_ON,
    RETURNS,
    ENDS
};

/* Returns 0, which is no instruction, outside the file. */
static uint32_t fetch(struct search *search, uint64_t address)
{
    if (address < search->block_address ||
        address - search->block_address + AARCH64_INSTRUCTION_BYTES > search->block_size) {
        search->block_address = address;
        search->block_size = elf_image_read(search->image, address, search->block, BLOCK_BYTES);
    }
    return search->block_size < AARCH64_INSTRUCTION_BYTES
               ? 0
               : aarch64_instruction(search->block + (address - search->block_address));
}

static struct value get(const struct path *path, unsigned number)
{
    return number == AARCH64_SP   ? path->sp
           : number == AARCH64_LR ? path->lr
           : number == AARCH64_FP ? path->fp
                                  : (struct value){0};
}

static void set(struct path *path, unsigned number, struct value value)
{
    if (number >= AARCH64_FP)
        *(number == AARCH64_SP ? &path->sp : number == AARCH64_LR ? &path->lr : &path->fp) = value;
}

/* For instructions in which 31 means the zero register. */
static void forget(struct path *path, unsigned number)
{
    if (number != AARCH64_SP)
        set(path, number, (struct value){0});
}

static struct value plus(struct value value, int32_t distance)
{
    value.offset += distance;
    return value.base && !value.is_loaded && abs(value.offset) < LARGEST_FRAME ? value : (struct value){0};
}

static bool are_equal(struct value left, struct value right)
{
    return left.base == right.base && left.is_loaded == right.is_loaded && left.offset == right.offset;
}

/* A load or store of the general register @number. Returns false if there is no room to remember it. */
static bool transfer(struct path *path, unsigned number, struct value place, bool is_load)
{
    if (number != AARCH64_FP && number != AARCH64_LR)
        return true;
    size_t found = 0;
    while (found < path->store_count && !are_equal(path->stores[found].place, place))
        found++;
    if (is_load) {
        place.is_loaded = true;
        set(path, number, found < path->store_count ? path->stores[found].value : place);
    } else if (place.base) {
        if (found == MAX_STORES)
            return false;
        path->store_count += found == path->store_count;
        path->stores[found].place = place;
        path->stores[found].value = get(path, number);
    }
    return true;
}

/* Returns the address of an access, and moves its base. Modes are 1 for post-index and 3 for pre-index. */
static struct value locate(struct path *path, uint32_t instruction, int32_t offset, unsigned mode)
{
    unsigned number = aarch64_bits(instruction, 5, 5);
    struct value base = get(path, number);
    if (mode & 1)
        set(path, number, plus(base, offset));
    return plus(base, mode == 1 ? 0 : offset);
}

static bool run_pair(struct path *path, uint32_t instruction)
{
    bool is_vector = aarch64_bits(instruction, 26, 1), is_load = aarch64_bits(instruction, 22, 1);
    unsigned size = aarch64_bits(instruction, 30, 2);
    int32_t scale = is_vector ? 4 << size : size == 2 ? 8 : size == 1 && !is_load ? 16 : 4;
    struct value place = locate(path, instruction, aarch64_signed_bits(instruction, 15, 7) * scale,
                                aarch64_bits(instruction, 23, 2));
    if (size != 2)
        place = (struct value){0};
    return is_vector || (transfer(path, aarch64_bits(instruction, 0, 5), place, is_load) &&
                         transfer(path, aarch64_bits(instruction, 10, 5), plus(place, 8), is_load));
}

static bool run_single(struct path *path, uint32_t instruction)
{
    bool is_load = aarch64_bits(instruction, 22, 2);
    unsigned mode = aarch64_bits(instruction, 10, 2);
    struct value place = {0};
    if (aarch64_bits(instruction, 24, 1))
        place = locate(path, instruction, (int32_t)aarch64_bits(instruction, 10, 12) * 8, 0);
    else if (!aarch64_bits(instruction, 21, 1))
        place = locate(path, instruction, aarch64_signed_bits(instruction, 12, 9), mode);
    else if (mode != 2) /* An atomic operation, which gives the old value. */
        is_load = true;
    if (aarch64_bits(instruction, 30, 2) != 3)
        place = (struct value){0};
    return aarch64_bits(instruction, 26, 1) ||
           transfer(path, aarch64_bits(instruction, 0, 5), place, is_load);
}

static bool run_memory(struct path *path, uint32_t instruction)
{
    if ((instruction & 0x38000000) == 0x28000000)
        return run_pair(path, instruction);
    if ((instruction & 0x38000000) == 0x38000000)
        return run_single(path, instruction);
    if ((instruction & 0xbe800000) == 0x0c800000) /* ld1, st1 and the like, which move their base. */
        set(path, aarch64_bits(instruction, 5, 5), (struct value){0});
    else if (!aarch64_bits(instruction, 26, 1))
        forget(path, aarch64_bits(instruction, 0, 5));
    return true;
}

static void run_arithmetic(struct path *path, uint32_t instruction)
{
    unsigned target = aarch64_bits(instruction, 0, 5);
    if ((instruction & 0xbf800000) == 0x91000000) { /* add and sub of a constant, and mov with sp */
        int32_t amount = (int32_t)aarch64_bits(instruction, 10, 12) << 12 * aarch64_bits(instruction, 22, 1);
        set(path, target,
            plus(get(path, aarch64_bits(instruction, 5, 5)),
                 aarch64_bits(instruction, 30, 1) ? -amount : amount));
        return;
    }
    bool is_logical = (instruction & 0x1f800000) == 0x12000000 && aarch64_bits(instruction, 29, 2) != 3;
    bool adds = (instruction & 0x3f000000) == 0x11000000 || (instruction & 0x3fe00000) == 0x0b200000;
    if (target != AARCH64_SP || is_logical || adds)
        set(path, target, (struct value){0});
}

/* Any other jump through a register may be a switch, which stays in the function. */
static enum outcome run_register_jump(struct search *search, struct path *path, uint64_t address)
{
    address -= AARCH64_INSTRUCTION_BYTES;
    if (fetch(search, address) == AUTIA1716)
        address -= AARCH64_INSTRUCTION_BYTES;
    /* A PLT entry or a linker's veneer: add x16, x16, N. */
    if ((fetch(search, address) & 0xffc003ff) != 0x91000210)
        return ENDS;
    /* The PLT's header leaves two words for the dynamic loader to pop. */
    if (fetch(search, address - 3 * (uint64_t)AARCH64_INSTRUCTION_BYTES) == PUSH_X16_AND_LR)
        path->sp = plus(path->sp, 16);
    return RETURNS;
}

static void fork_at(struct search *search, struct path path, uint64_t address)
{
    path.address = address;
    vector_push(&search->waiting, path);
}

static enum outcome run_branch(struct search *search, struct path *path, uint32_t instruction)
{
    uint64_t here = path->address - AARCH64_INSTRUCTION_BYTES;
    if (aarch64_is_direct_call(instruction) || aarch64_is_indirect_call(instruction)) {
        forget(path, AARCH64_LR);
        path->calls++;
        fork_at(search, *path, path->address);
        return ENDS;
    }
    if ((instruction & 0xfc000000) == 0x14000000) { /* b */
        fork_at(search, *path, here + (uint64_t)aarch64_signed_bits(instruction, 0, 26) * 4);
        return ENDS;
    }
    bool tests_bit = (instruction & 0x7e000000) == 0x36000000;
    if (tests_bit || (instruction & 0x7e000000) == 0x34000000 || (instruction & 0xff000000) == 0x54000000) {
        fork_at(search, *path, here + (uint64_t)aarch64_signed_bits(instruction, 5, tests_bit ? 14 : 19) * 4);
        return GOES_ON;
    }
    if (instruction == 0xd65f03c0 || (instruction & 0xfffffbff) == 0xd65f0bff) /* ret, retaa and retab */
        return RETURNS;
    if ((instruction & 0xffffffdf) == 0xd61f0200) /* br x16 and br x17 */
        return run_register_jump(search, path, here);
    if ((instruction & 0xffe00000) == 0xd5200000) /* mrs */
        forget(path, aarch64_bits(instruction, 0, 5));
    bool is_system = (instruction & 0xffc00000) == 0xd5000000 || (instruction & 0xffe0001f) == 0xd4000001;
    return is_system ? GOES_ON : ENDS;
}

static enum outcome run(struct search *search, struct path *path)
{
    uint32_t instruction = fetch(search, path->address);
    path->address += AARCH64_INSTRUCTION_BYTES;
    if (instruction >> 16 == 0) /* udf */
        return ENDS;
    if ((instruction & 0x1c000000) == 0x14000000)
        return run_branch(search, path, instruction);
    if ((instruction & 0x0a000000) == 0x08000000)
        return run_memory(path, instruction) ? GOES_ON : ENDS;
    if ((instruction & 0x1c000000) == 0x10000000 || (instruction & 0x0e000000) == 0x0a000000)
        run_arithmetic(path, instruction);
    else if ((instruction & 0xffa0f800) == 0x04205000) /* SVE's addvl and addpl */
        set(path, aarch64_bits(instruction, 0, 5), (struct value){0});
    return GOES_ON;
}

static int32_t slot_of(const struct path *path, unsigned number)
{
    struct value value = get(path, number);
    if (are_equal(value, (struct value){.base = (uint8_t)number}))
        return AARCH64_SLOT_IN_REGISTER;
    bool is_in_frame = value.is_loaded && value.base == path->sp.base && value.offset < path->sp.offset &&
                       (value.base != AARCH64_SP || value.offset >= 0);
    return is_in_frame ? value.offset - path->sp.offset : AARCH64_SLOT_LOST;
}

/* A way that runs past a call that never returns, into the next function, has lost the link register. */
static bool describe(const struct path *path, struct aarch64_frame *frame)
{
    *frame = (struct aarch64_frame){path->sp.base, path->sp.offset, slot_of(path, AARCH64_LR),
                                    slot_of(path, AARCH64_FP)};
    return (path->sp.base == AARCH64_SP || path->sp.base == AARCH64_FP) && !path->sp.is_loaded &&
           path->sp.offset >= 0 && frame->return_slot != AARCH64_SLOT_LOST;
}

/* Any call may be one that never returns, so the way with the fewest is the surest. */
static bool take_next(struct search *search, struct path *path)
{
    while (search->waiting.count && search->visited.count < MAX_FORKS) {
        struct path *best = search->waiting.items;
        vector_for_each (other, &search->waiting)
            if (other->calls <= best->calls)
                best = other;
        *path = *best;
        *best = search->waiting.items[--search->waiting.count];
        bool is_new = true;
        vector_for_each (address, &search->visited)
            is_new &= *address != path->address;
        if (is_new) {
            vector_push(&search->visited, path->address);
            return true;
        }
    }
    return false;
}

bool aarch64_follow_to_return(const struct elf_image *image, uint64_t address, struct aarch64_frame *frame)
{
    struct search search = {.image = image};
    struct path path = {.fp.base = AARCH64_FP, .lr.base = AARCH64_LR, .sp.base = AARCH64_SP};
    fork_at(&search, path, address);
    bool found = false;
    for (int budget = MAX_INSTRUCTIONS; !found && budget > 0 && take_next(&search, &path);) {
        enum outcome outcome = GOES_ON;
        for (; outcome == GOES_ON && budget > 0; budget--)
            outcome = run(&search, &path);
        found = outcome == RETURNS && describe(&path, frame);
    }
    vector_deinit(&search.waiting);
    vector_deinit(&search.visited);
    return found;
}
