#include "lib/store/columns.h"

#include <float.h>
#include <math.h>

#include "lib/store/block.h"

/* Stored in files. */
enum encoding {
    ENCODING_DOUBLES = 0,
    ENCODING_WHOLE = 1,
    ENCODING_MULTIPLE = 2, /* Of an earlier column, as CPU time is of samples. */
};

struct column {
    const double *values;
    size_t rows, stride;
};

/* A sum may have overflowed, and the file must open all the same. */
static double item(struct column column, size_t row)
{
    double value = column.values[row * column.stride];
    if (isfinite(value))
        return value;
    return isnan(value) ? 0 : copysign(DBL_MAX, value);
}

static bool is_whole(struct column column)
{
    for (size_t row = 0; row < column.rows; row++) {
        double value = item(column, row);
        if (value < 0 || value > 0x1p63 || value != (double)(uint64_t)value)
            return false;
    }
    return true;
}

static bool is_multiple(struct column column, struct column base, double *factor)
{
    size_t first = 0;
    while (first < column.rows && item(base, first) == 0)
        first++;
    if (first == column.rows)
        return false;
    *factor = item(column, first) / item(base, first);
    for (size_t row = 0; row < column.rows; row++)
        if (item(base, row) * *factor != item(column, row))
            return false;
    return true;
}

static void write_column(const double *values, size_t rows, size_t columns, size_t index, struct sink *sink)
{
    struct column column = {values + index, rows, columns};
    double factor;
    for (size_t base = 0; base < index; base++)
        if (is_multiple(column, (struct column){values + base, rows, columns}, &factor)) {
            sink_uleb128(sink, ENCODING_MULTIPLE);
            sink_uleb128(sink, base);
            sink_write(sink, &factor, sizeof(factor));
            return;
        }
    bool whole = is_whole(column);
    sink_uleb128(sink, whole ? ENCODING_WHOLE : ENCODING_DOUBLES);
    for (size_t row = 0; row < rows; row++) {
        double value = item(column, row);
        if (whole)
            sink_uleb128(sink, (uint64_t)value);
        else
            sink_write(sink, &value, sizeof(value));
    }
}

void columns_write(const double *values, size_t rows, size_t columns, struct sink *sink)
{
    for (size_t index = 0; rows && index < columns; index++)
        write_column(values, rows, columns, index, sink);
}

static double read_double(struct cursor *section)
{
    uint64_t bits = cursor_u64(section);
    double value;
    memcpy(&value, &bits, sizeof(value));
    return value;
}

static void read_numbers(struct cursor *section, double *values, size_t rows, size_t stride)
{
    struct cursor local = *section;
    for (size_t row = 0; row < rows; row++)
        values[row * stride] = (double)section_read_number(&local);
    *section = local;
}

static bool read_column(struct cursor *section, double *values, size_t rows, size_t columns, size_t index)
{
    bool finite = true;
    uint64_t encoding = cursor_uleb128(section);
    if (encoding == ENCODING_WHOLE) {
        read_numbers(section, values + index, rows, columns);
    } else if (encoding == ENCODING_DOUBLES) {
        for (size_t row = 0; row < rows; row++)
            finite &= isfinite(values[row * columns + index] = read_double(section)) != 0;
    } else {
        uint64_t base = cursor_uleb128(section);
        double factor = read_double(section);
        if (encoding != ENCODING_MULTIPLE || base >= index)
            return false;
        for (size_t row = 0; row < rows; row++)
            finite &= isfinite(values[row * columns + index] = values[row * columns + base] * factor) != 0;
    }
    return finite;
}

bool columns_read(struct cursor section, double *values, size_t rows, size_t columns)
{
    for (size_t index = 0; rows && index < columns; index++)
        if (!read_column(&section, values, rows, columns, index))
            return false;
    return !section.failed;
}
