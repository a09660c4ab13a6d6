#include "lib/unwind/runtime/hotspot/flow.h"

#include "lib/unwind/arch/instruction.h"

enum {
    WORD = sizeof(uint64_t),
    MAX_PATHS = 512,
    SEEN_BITS = 4096,
    MAX_POLLS = 4,
    MAX_INSTRUCTIONS = 4096,
    INSTRUCTIONS_FOR_A_READ = 32, /* They take about as long, and come out of the same allowance. */
    MAX_MOVE = 1 << 19,
};

struct path {
    uint64_t pc;
    struct frame_end stack_pointer; /* In terms of the registers and stack at the start. */
    struct frame_end last_push;     /* The register, and the offset at which it now is. */
    uint32_t new_copies;            /* A bit for each register that has since been given the stack pointer. */
};

struct search {
    struct records *records;
    struct flow *flow;
    uint64_t goal; /* Paths end here too. */
    size_t instructions, safepoints;
    bool reached_goal, shares_nothing;
    bool is_partial; /* Some path was given up. */
    size_t poll_count;
    struct poll {
        uint64_t pc, next;
    } polls[MAX_POLLS];
    size_t path_count;
    struct path *paths;
    uint64_t seen[SEEN_BITS / 64]; /* By the low bits of their addresses, so that few need a search. */
};

/* At the end of @path, the frame takes @size bytes. */
static void measure_frame(struct search *search, const struct path *path, uint32_t size)
{
    if (search->flow->end.base != BASE_UNKNOWN)
        return;
    search->flow->end = path->stack_pointer;
    search->flow->end.offset += (int32_t)size;
}

static void leave_method(struct search *search, const struct path *path)
{
    measure_frame(search, path, WORD);
    search->shares_nothing = true;
}

static bool reach_safepoint(struct search *search, const struct path *path, uint64_t pc)
{
    struct point point = records_find_point(search->records, pc);
    if (point.pc != pc || !point.scope)
        return false;
    measure_frame(search, path, search->records->blob->frame_bytes);
    struct chain other, *shared = &search->flow->chain;
    if (search->shares_nothing ||
        !records_read_chain(search->records, point.scope, search->safepoints ? &other : shared))
        search->shares_nothing = true;
    else if (search->safepoints++)
        chain_keep_shared(shared, &other);
    return true;
}

static void add_path(struct search *search, struct path path, uint64_t pc)
{
    const struct blob *blob = search->records->blob;
    if (pc == search->goal) {
        search->reached_goal = true;
        return;
    }
    uint64_t *seen = &search->seen[pc % SEEN_BITS / 64], bit = UINT64_C(1) << pc % 64;
    for (size_t i = *seen & bit ? search->path_count : 0; i-- > 0;)
        if (search->paths[i].pc == pc)
            return;
    *seen |= bit;
    path.pc = pc;
    if (!range_has(blob->range, pc))
        leave_method(search, &path);
    else if (search->path_count < MAX_PATHS)
        search->paths[search->path_count++] = path;
    else
        search->is_partial = search->shares_nothing = true;
}

/* String.indexOf copies a short string to the stack, pushes the old stack pointer, and at last pops it. */
static struct frame_end popped_stack_pointer(const struct path *path)
{
    int32_t top = path->stack_pointer.offset;
    if (path->stack_pointer.base != BASE_STACK_POINTER)
        return (struct frame_end){0};
    if (path->last_push.base == BASE_REGISTER && path->last_push.offset == top) {
        bool is_new = path->new_copies & 1U << path->last_push.place;
        return (struct frame_end){is_new ? BASE_UNKNOWN : BASE_REGISTER, path->last_push.place, 0};
    }
    return (struct frame_end){top >= 0 && top <= UINT16_MAX ? BASE_SLOT : BASE_UNKNOWN, (uint16_t)top, 0};
}

static void move_stack(struct path *path, struct instruction instruction)
{
    int64_t offset = (int64_t)path->stack_pointer.offset + instruction.popped;
    if (instruction.kind == INSTRUCTION_POP_STACK)
        path->stack_pointer = popped_stack_pointer(path);
    else if (instruction.kind == INSTRUCTION_SET_STACK || offset < -MAX_MOVE || offset > MAX_MOVE)
        path->stack_pointer.base = BASE_UNKNOWN;
    else
        path->stack_pointer.offset = (int32_t)offset;
    if (instruction.kind == INSTRUCTION_PUSH)
        path->last_push =
            (struct frame_end){BASE_REGISTER, (uint16_t)instruction.register_number, (int32_t)offset};
    else if (instruction.kind == INSTRUCTION_SAVE_STACK)
        path->new_copies |= 1U << instruction.register_number;
}

static struct instruction decode(struct search *search, uint64_t pc)
{
    struct records *records = search->records;
    if (++search->instructions % INSTRUCTIONS_FOR_A_READ == 0)
        target_memory_spend(records->vm->memory);
    if (search->instructions > MAX_INSTRUCTIONS || pc >= records->blob->stubs)
        return (struct instruction){.kind = INSTRUCTION_UNKNOWN};
    uint8_t spare[INSTRUCTION_MAX_BYTES];
    size_t size = sizeof(spare);
    const uint8_t *code = records_peek(records, pc, spare, &size);
    return instruction_decode(code, size, pc);
}

/* Goes as far as the next branch. */
static void follow_path(struct search *search, struct path path)
{
    for (;;) {
        struct instruction instruction = decode(search, path.pc);
        uint64_t next = path.pc + instruction.size;
        switch (instruction.kind) {
        case INSTRUCTION_POLL:
            if (!reach_safepoint(search, &path, path.pc))
                break;
            if (search->poll_count < MAX_POLLS)
                search->polls[search->poll_count++] = (struct poll){path.pc, next};
            return;
        case INSTRUCTION_CALL:
            if (reach_safepoint(search, &path, next))
                return;
            break;
        case INSTRUCTION_BRANCH:
            add_path(search, path, next);
            add_path(search, path, instruction.target);
            return;
        case INSTRUCTION_JUMP:
            add_path(search, path, instruction.target);
            return;
        case INSTRUCTION_RETURN:
            leave_method(search, &path);
            return;
        case INSTRUCTION_UNKNOWN:
            search->is_partial = search->shares_nothing = true;
            return;
        case INSTRUCTION_HALT:
            return;
        default:
            move_stack(&path, instruction);
        }
        if (next == search->goal) {
            search->reached_goal = true;
            return;
        }
        path.pc = next;
    }
}

static void follow_paths(struct search *search, uint64_t pc)
{
    struct path paths[MAX_PATHS];
    search->paths = paths;
    paths[search->path_count++] = (struct path){.pc = pc, .stack_pointer.base = BASE_STACK_POINTER};
    search->seen[pc % SEEN_BITS / 64] = UINT64_C(1) << pc % 64;
    for (size_t i = 0; i < search->path_count; i++)
        follow_path(search, paths[i]);
    search->paths = NULL;
}

/* Whether each turn of @poll's loop passes @pc. If it can turn without, @pc may be in a loop around it. */
static bool is_in_loop(struct records *records, uint64_t pc, struct poll poll)
{
    if (poll.next == pc)
        return true;
    struct flow unused = {0};
    struct search search = {.records = records, .flow = &unused, .goal = pc, .shares_nothing = true};
    follow_paths(&search, poll.next);
    for (size_t i = 0; i < search.poll_count; i++)
        if (search.polls[i].pc == poll.pc)
            return false;
    return search.reached_goal && !search.is_partial && search.poll_count < MAX_POLLS;
}

void flow_follow(struct records *records, uint64_t pc, struct flow *flow)
{
    struct search search = {.records = records, .flow = flow, .goal = pc};
    flow->end = (struct frame_end){0};
    follow_paths(&search, pc);
    /* A loop with no poll may run for long, and the safepoints after it say nothing about whose it is. */
    if (search.shares_nothing || !search.safepoints || (search.reached_goal && !search.poll_count))
        flow->chain.count = 0;
    else if (search.safepoints == 1)
        return;
    for (size_t i = 0; i < search.poll_count; i++) {
        struct chain loop;
        if (records_read_chain(records, records_find_point(records, search.polls[i].pc).scope, &loop) &&
            loop.count >= flow->chain.count && is_in_loop(records, pc, search.polls[i])) {
            flow->chain = loop;
            return;
        }
    }
}
