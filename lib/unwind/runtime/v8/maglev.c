#include "lib/unwind/runtime/v8/maglev.h"

#include "lib/base/scope.h"
#include "lib/unwind/arch/instruction.h"

/* Of V8 13.6. */
enum {
    HOLDER_RELOCATIONS = 16,
    CODE_METADATA_SIZE = 60,
    LARGEST_METADATA = 256 << 10,
    LONG_RELOCATION = 3,
    SHORT_DISTANCE_BITS = 6,
    MODE_CHARACTER = 17,
    MODE_INLINING = 18,
    MODE_REASON = 19,
    MODE_NUMBER = 20,
    MODE_NODE = 21,
    MODE_LONG_DISTANCE = 22,
    INSTRUCTIONS_FOR_A_READ = 64,
};

DEFINE_HASH_MAP(point_map, struct v8_row)

struct step {
    uint32_t offset, size;
    uint32_t successor; /* The offset that follows if no branch is taken, or 0. */
    uint32_t loop;      /* Where it goes back to, plus one. Or 0. */

    /* Points, or NULL: the last in order of address, the next to run, and the last of a loop that starts
     * here. */
    const struct v8_row *before, *after, *round;
    bool is_point;
};

struct estimate {
    const struct v8_heap *heap;
    struct v8_code *code;
    struct point_map exits, calls; /* By the offset of the exit, and of the return address. */
    uint64_t first_exit;
    VECTOR(struct step) steps;
};

/* Relocations are written from the end of their array towards its start. */
static void read_exits(struct estimate *estimate)
{
    uint64_t holder = estimate->code->start + 1 - estimate->heap->layout->version->instructions;
    struct cursor table;
    SCOPED_FREE uint8_t *bytes = v8_heap_bytes(
        estimate->heap, v8_heap_field(estimate->heap, holder, HOLDER_RELOCATIONS), V8_ARRAY_BYTES, &table);
    for (size_t i = 0; i < table.left / 2; i++) {
        uint8_t byte = bytes[i];
        bytes[i] = bytes[table.left - 1 - i];
        bytes[table.left - 1 - i] = byte;
    }
    uint64_t offset = 0;
    int32_t character = -1;
    while (table.left) {
        uint8_t head = cursor_u8(&table), mode = head >> 2;
        if ((head & 3) != LONG_RELOCATION || mode == MODE_LONG_DISTANCE) {
            offset += (head & 3) != LONG_RELOCATION ? mode : cursor_uleb128(&table) << SHORT_DISTANCE_BITS;
            continue;
        }
        offset += cursor_u8(&table);
        size_t size = mode == MODE_REASON ? 1 : mode >= MODE_CHARACTER && mode <= MODE_NODE ? 4 : 0;
        uint32_t value = (uint32_t)cursor_unsigned(&table, size);
        struct v8_row row = {0};
        if (mode == MODE_CHARACTER)
            character = (int32_t)value;
        if (mode != MODE_INLINING || table.failed)
            continue;
        *point_map_put(&estimate->exits, offset) =
            v8_code_locate(estimate->code, character, value + 1, &row) ? row : (struct v8_row){0};
        if (offset < estimate->first_exit)
            estimate->first_exit = offset;
    }
}

/* The table of safepoints follows the instructions, and leads from a call to its exit. */
static void read_calls(struct estimate *estimate)
{
    const struct v8_code *code = estimate->code;
    uint32_t size = (uint32_t)v8_heap_field(estimate->heap, code->object, CODE_METADATA_SIZE);
    if (!size || size > LARGEST_METADATA)
        return;
    SCOPED_FREE uint8_t *bytes = memory_resize(NULL, size, 1);
    struct cursor table = cursor_over(
        bytes, target_memory_read_some(estimate->heap->memory, code->start + code->size, bytes, size));
    cursor_u32(&table);
    uint32_t count = cursor_u32(&table), format = cursor_u32(&table);
    cursor_u32(&table);
    size_t register_bytes = format >> 1 & 7, offset_bytes = format >> 4 & 7, number_bytes = format >> 7 & 7;
    for (uint32_t i = 0; format & 1 && i < count && table.left; i++) {
        uint64_t offset = cursor_unsigned(&table, offset_bytes);
        cursor_bytes(&table, number_bytes);
        const struct v8_row *row = point_map_get(&estimate->exits, cursor_unsigned(&table, offset_bytes) - 1);
        cursor_bytes(&table, 1 + register_bytes);
        if (row)
            *point_map_put(&estimate->calls, offset) = *row;
    }
}

static void decode(struct estimate *estimate)
{
    const struct v8_code *code = estimate->code;
    const struct v8_row *before = NULL;
    for (uint32_t offset = 0; offset < estimate->first_exit;) {
        if (estimate->steps.count % INSTRUCTIONS_FOR_A_READ == 0 &&
            !target_memory_spend(estimate->heap->memory))
            return;
        struct instruction next =
            instruction_decode(code->instructions + offset, code->size - offset, offset);
        struct step step = {.offset = offset, .size = next.size ? next.size : 1};
        bool is_jump = next.kind == INSTRUCTION_JUMP, has_target = is_jump || next.kind == INSTRUCTION_BRANCH;
        offset += step.size;
        step.after = has_target ? point_map_get(&estimate->exits, next.target)
                                : point_map_get(&estimate->calls, offset);
        step.is_point = step.after;
        step.before = before = step.after ? step.after : before;
        if (has_target && next.target < offset)
            step.loop = (uint32_t)next.target + 1;
        if (next.kind != INSTRUCTION_RETURN && next.kind != INSTRUCTION_HALT &&
            next.kind != INSTRUCTION_UNKNOWN)
            step.successor = is_jump ? (uint32_t)next.target : offset;
        vector_push(&estimate->steps, step);
    }
}

static int compare_offset(const void *offset, const void *step)
{
    return COMPARE(*(const uint32_t *)offset, ((const struct step *)step)->offset);
}

static struct step *step_at(const struct estimate *estimate, uint32_t offset)
{
    return bsearch(&offset, estimate->steps.items, estimate->steps.count, sizeof(struct step),
                   compare_offset);
}

/* The second round is for jumps back. */
static void link_steps(struct estimate *estimate)
{
    for (int round = 0; round < 2; round++)
        for (size_t i = estimate->steps.count; i--;) {
            struct step *step = &estimate->steps.items[i], *other;
            if (!step->after && step->successor && (other = step_at(estimate, step->successor)))
                step->after = other->after;
            if (step->loop && (other = step_at(estimate, step->loop - 1)))
                other->round = step->before;
        }
}

/* @after, less the inlined calls that @before is not in. A call is numbered after those that it is in. */
static struct v8_row shared_part(const struct v8_code *code, const struct v8_row *before, struct v8_row after)
{
    for (uint32_t other = before ? before->inlining : 0; after.inlining != other;) {
        if (other > after.inlining) {
            other = code->inlinings.items[other - 1].caller;
        } else {
            const struct v8_inlining *call = &code->inlinings.items[after.inlining - 1];
            after = (struct v8_row){0, call->line, call->caller};
        }
    }
    return after;
}

void v8_maglev_estimate_rows(const struct v8_heap *heap, struct v8_code *code)
{
    struct estimate estimate = {.heap = heap, .code = code, .first_exit = code->size};
    read_exits(&estimate);
    read_calls(&estimate);
    decode(&estimate);
    link_steps(&estimate);
    const struct v8_row *round = NULL;
    vector_for_each (step, &estimate.steps) {
        round = step->is_point ? NULL : step->round ? step->round : round;
        struct v8_row row = {0};
        if (step->after) {
            struct v8_row in_loop = shared_part(code, round, *step->after);
            row = shared_part(code, step->before, *step->after);
            row = in_loop.inlining > row.inlining ? in_loop : row;
        }
        row.offset = (int32_t)step->offset;
        v8_code_add_row(code, row);
    }
    const struct step *last = estimate.steps.count ? &estimate.steps.items[estimate.steps.count - 1] : NULL;
    if (last)
        v8_code_add_row(code, (struct v8_row){.offset = (int32_t)(last->offset + last->size)});
    point_map_deinit(&estimate.exits);
    point_map_deinit(&estimate.calls);
    vector_deinit(&estimate.steps);
}
