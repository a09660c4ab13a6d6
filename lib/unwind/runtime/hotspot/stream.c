#include "lib/unwind/runtime/hotspot/stream.h"

enum {
    FIRST_CONTINUING_BYTE = 192,
    LONG_PAIR = 0xff
};

struct line_pair {
    uint32_t index, line;
};

uint32_t stream_read(struct cursor *stream, unsigned version)
{
    /* From JDK 20 on, no byte is zero. */
    uint32_t lowest = version >= 20, value = 0;
    for (unsigned shift = 0; shift <= 24; shift += 6) {
        uint32_t byte = cursor_u8(stream);
        if (byte < lowest)
            cursor_fail(stream);
        value += (byte - lowest) << shift;
        if (byte < FIRST_CONTINUING_BYTE)
            break;
    }
    return stream->failed ? 0 : value;
}

static uint32_t read_signed(struct cursor *stream, unsigned version)
{
    uint32_t folded = stream_read(stream, version);
    return folded >> 1 ^ (0 - (folded & 1));
}

static bool next_pair(struct cursor *table, unsigned version, struct line_pair *pair)
{
    uint8_t first = cursor_u8(table);
    pair->index += first == LONG_PAIR ? read_signed(table, version) : first >> 3;
    pair->line += first == LONG_PAIR ? read_signed(table, version) : first & 7;
    return first && !table->failed;
}

size_t stream_line_table_size(struct cursor stream, unsigned version)
{
    size_t size = stream.left;
    for (struct line_pair pair = {0}; next_pair(&stream, version, &pair);)
        continue;
    return stream.failed ? 0 : size - stream.left;
}

uint32_t stream_find_line(struct cursor table, unsigned version, uint32_t index)
{
    struct line_pair best = {0};
    for (struct line_pair pair = {0}; next_pair(&table, version, &pair);) {
        if (pair.index == index)
            return pair.line;
        if (pair.index < index && pair.index >= best.index)
            best = pair;
    }
    return best.line;
}
