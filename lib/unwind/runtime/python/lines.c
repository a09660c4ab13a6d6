#include "lib/unwind/runtime/python/lines.h"

enum {
    UNIT_BYTES = 2,
    NO_LINE_3_10 = -128,

    /* From 3.11, the first byte of an entry has the top bit, four of its form and three of its length. */
    ENTRY_START = 0x80,
    FORM_SAME_LINE = 10, /* The next two add one and two. Lower ones keep the line too. */
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    FORM_NO_LINE = 15,
    DIGIT_BITS = 6,
};

/* Each pair says how much further on the line changes, and by how much. */
static int64_t line_by_changes(struct cursor table, int64_t line, int64_t offset)
{
    while (table.left >= 2 && (offset -= cursor_u8(&table)) >= 0)
        line += (int8_t)cursor_u8(&table);
    return line;
}

/* Each pair is the length of a stretch, and the change of line at its start. */
static int64_t line_by_stretches(struct cursor table, int64_t line, int64_t offset)
{
    while (table.left >= 2) {
        offset -= cursor_u8(&table);
        int8_t change = (int8_t)cursor_u8(&table);
        line += change == NO_LINE_3_10 ? 0 : change;
        if (offset < 0)
            return change == NO_LINE_3_10 ? 0 : line;
    }
    return 0;
}

static int64_t read_signed(struct cursor *table)
{
    uint64_t value = 0, digit = 1 << DIGIT_BITS;
    for (unsigned shift = 0; digit >> DIGIT_BITS & 1 && shift < 32; shift += DIGIT_BITS) {
        digit = cursor_u8(table);
        value |= (digit & ((1 << DIGIT_BITS) - 1)) << shift;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

static int64_t line_by_locations(struct cursor table, int64_t line, int64_t offset)
{
    while (table.left) {
        unsigned start = cursor_u8(&table), form = start >> 3 & 15;
        if (!(start & ENTRY_START))
            continue;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += read_signed(&table);
        else if (form > FORM_SAME_LINE && form != FORM_NO_LINE)
            line += form - FORM_SAME_LINE;
        offset -= (int64_t)((start & 7) + 1) * UNIT_BYTES;
        if (offset < 0)
            return form == FORM_NO_LINE ? 0 : line;
    }
    return 0;
}

uint32_t python_line_at(unsigned minor, struct cursor table, uint32_t first_line, int32_t place)
{
    if (place < 0)
        return 0;
    int64_t line = minor < 10    ? line_by_changes(table, first_line, place)
                   : minor == 10 ? line_by_stretches(table, first_line, (int64_t)place * UNIT_BYTES)
                                 : line_by_locations(table, first_line, place);
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
