#include "lib/unwind/runtime/ruby/lines.h"

#include "lib/base/scope.h"

enum {
    MAX_CODE_WORDS = 1 << 16,
    DIRECT_WORDS = 6, /* The first positions have their ranks spelled out, nine to a word. */
    RANKS_IN_WORD = 9,
    DIRECT_RANKS = DIRECT_WORDS * RANKS_IN_WORD,
    BLOCK_WORDS = 8,
    BLOCK_BITS = 64 * BLOCK_WORDS,
};

struct line_table {
    uint64_t entries, positions;
    uint32_t count;
    uint64_t index;
};

struct line_entry {
    int32_t line;
    uint32_t node, events;
};

/* A bit for each position at which an entry begins, and counts of those before each word of them. */
struct rank_block {
    uint32_t rank;
    uint64_t word_ranks, bits[BLOCK_WORDS];
};

static size_t index_bytes(uint32_t code_size)
{
    if (code_size <= DIRECT_RANKS)
        return (code_size + RANKS_IN_WORD - 1) / RANKS_IN_WORD * sizeof(uint64_t);
    return DIRECT_WORDS * sizeof(uint64_t) +
           (code_size - DIRECT_RANKS + BLOCK_BITS - 1) / BLOCK_BITS * sizeof(struct rank_block);
}

size_t ruby_lines_bytes(const struct ruby_lines *lines)
{
    return sizeof(*lines) + index_bytes(lines->code_size) + lines->count * sizeof(uint32_t);
}

struct ruby_lines *ruby_lines_read(struct target_memory *memory, uint64_t address, uint32_t code_size)
{
    struct line_table table;
    if (code_size > MAX_CODE_WORDS || !target_memory_read(memory, address, &table, sizeof(table)) ||
        !table.count || table.count > code_size)
        return memory_allocate(1, sizeof(struct ruby_lines));
    struct ruby_lines head = {code_size, table.count};
    struct ruby_lines *lines = memory_allocate(1, ruby_lines_bytes(&head));
    SCOPED_FREE struct line_entry *entries = memory_allocate(table.count, sizeof(*entries));
    if (!target_memory_read(memory, table.entries, entries, table.count * sizeof(*entries)) ||
        (table.count > 1 && !target_memory_read(memory, table.index, lines + 1, index_bytes(code_size))))
        return lines;
    *lines = head;
    uint32_t *numbers = (uint32_t *)(lines + 1) + index_bytes(code_size) / sizeof(uint32_t);
    for (size_t i = 0; i < table.count; i++)
        numbers[i] = entries[i].line > 0 ? (uint32_t)entries[i].line : 0;
    return lines;
}

/* How many entries begin at or before @position. */
static uint32_t rank_of(const uint64_t *index, uint32_t position)
{
    if (position < DIRECT_RANKS)
        return index[position / RANKS_IN_WORD] >> position % RANKS_IN_WORD * 7 & 0x7f;
    position -= DIRECT_RANKS;
    const struct rank_block *block =
        (const struct rank_block *)(index + DIRECT_WORDS) + position / BLOCK_BITS;
    uint32_t word = position % BLOCK_BITS / 64;
    return block->rank + (word ? block->word_ranks >> (word - 1) * 9 & 0x1ff : 0) +
           (uint32_t)__builtin_popcountll(block->bits[word] << (63 - position % 64));
}

uint32_t ruby_lines_find(const struct ruby_lines *lines, uint32_t position)
{
    if (!position || position > lines->code_size)
        return 0;
    uint32_t rank = lines->count == 1 ? 1 : rank_of((const uint64_t *)(lines + 1), position - 1);
    const uint32_t *numbers =
        (const uint32_t *)(lines + 1) + index_bytes(lines->code_size) / sizeof(uint32_t);
    return rank && rank <= lines->count ? numbers[rank - 1] : 0;
}
