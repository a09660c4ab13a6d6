#include "lib/import/table.h"

#include <strings.h>

#include "lib/base/scope.h"

/* Works in place. @line starts after the opening quote. */
static struct slice take_quoted(struct slice *line)
{
    struct slice text = {line->text, 0};
    while (line->length) {
        char byte = *line->text;
        *line = slice_from(*line, 1);
        if (byte == '"' && !slice_take_prefix(line, "\""))
            break;
        text.text[text.length++] = byte;
    }
    return text;
}

static size_t split(struct slice line, char separator, struct table_cell *cells)
{
    size_t count = 0;
    for (; line.length && count < TABLE_MAX_COLUMNS; count++) {
        size_t indent = 0;
        while (slice_take_prefix(&line, " "))
            indent++;
        bool quoted = slice_take_prefix(&line, "\"");
        struct slice text = quoted ? take_quoted(&line) : slice_take_until(&line, separator);
        if (quoted)
            slice_take_until(&line, separator);
        struct slice bare = slice_trim_start(text);
        cells[count] = (struct table_cell){slice_trim_end(bare), indent + text.length - bare.length};
    }
    return count;
}

static int find_title(const struct table_cell *cells, size_t count, const char *title)
{
    for (size_t i = 0; i < count; i++)
        if (cells[i].text.length == strlen(title) &&
            strncasecmp(cells[i].text.text, title, strlen(title)) == 0)
            return (int)i;
    return -1;
}

/* Returns the separator that makes @title a column, or 0. */
static char find_separator(struct slice line, const char *title)
{
    if (line.length > TABLE_MAX_COLUMNS * 128 || line.length <= strlen(title))
        return 0;
    SCOPED_FREE char *copy = memory_copy(line.text, line.length);
    for (const char *separator = strcasestr(copy, title) ? ",;\t|" : ""; *separator; separator++) {
        struct table_cell cells[TABLE_MAX_COLUMNS];
        size_t count =
            split((struct slice){memcpy(copy, line.text, line.length), line.length}, *separator, cells);
        if (count > 1 && find_title(cells, count, title) >= 0)
            return *separator;
    }
    return 0;
}

bool table_has_title(struct slice line, const char *title)
{
    struct slice rest = line;
    double count;
    bool is_folded_stack = slice_to_number(slice_take_last_word(&rest), &count);
    return !is_folded_stack && find_separator(line, title) != 0;
}

/* The first number that can be read in one way only settles it for the file. */
static bool uses_decimal_comma(const struct import_head *head, char separator)
{
    vector_for_each (line, &head->lines) {
        SCOPED_FREE char *copy = memory_copy(line->text, line->length);
        struct table_cell cells[TABLE_MAX_COLUMNS];
        size_t count = split((struct slice){copy, line->length}, separator, cells);
        for (size_t i = 0; count > 1 && i < count; i++) {
            double value;
            bool with_comma = slice_to_local_number(cells[i].text, true, &value);
            if (with_comma != slice_to_local_number(cells[i].text, false, &value))
                return with_comma;
        }
    }
    return separator == ';';
}

struct error *table_start(struct table *table, struct importer *importer, const char *key)
{
    *table = (struct table){.importer = importer, .key = key};
    for (struct slice line; importer_next_line(importer, &line);) {
        table->separator = find_separator(line, key);
        if (table->separator) {
            table->count = split(line, table->separator, table->cells);
            table->decimal_comma = uses_decimal_comma(&importer->head, table->separator);
            return NULL;
        }
        if (line.length && !slice_starts_with(line, "sep="))
            importer_skip(importer, "it is above the header");
    }
    return error_remedy(error_create("%s: no header has a column '%s'", importer->reader.name, key),
                        "Export the call tree as CSV, with its header.");
}

int table_column(const struct table *table, const char *title)
{
    return find_title(table->cells, table->count, title);
}

bool table_next_row(struct table *table)
{
    for (struct slice line; importer_next_line(table->importer, &line);) {
        size_t filled = 0, count = split(line, table->separator, table->cells);
        for (size_t i = 0; i < count; i++)
            filled += table->cells[i].text.length > 0;
        for (size_t i = count; i < table->count; i++)
            table->cells[i] = (struct table_cell){slice_of(""), 0};
        table->count = count > table->count ? count : table->count;
        if (filled == 1 && count == 1)
            importer_skip(table->importer, "it is not a row of the table");
        else if (filled && table_column(table, table->key) < 0)
            return true;
    }
    return false;
}

struct error *table_number(const struct table *table, int column, double *value)
{
    struct slice text = table->cells[column].text;
    *value = 0;
    if (slice_take_suffix(&text, "%"))
        text = slice_trim_end(text);
    if (!text.length || slice_to_local_number(text, table->decimal_comma, value))
        return NULL;
    return error_remedy(
        importer_error(table->importer, "'%.*s' in column %d is not a number",
                       text.length < 60 ? (int)text.length : 60, text.text, column + 1),
        "This file's numbers have a decimal %s. Export it again, and quote cells that hold a '%c'.",
        table->decimal_comma ? "comma" : "point", table->separator);
}

struct error *table_count(const struct table *table, int column, double *value)
{
    struct slice text = table->cells[column].text;
    bool has_comma = slice_find_byte(text, ','), has_point = slice_find_byte(text, '.');
    if (has_comma != has_point && slice_to_local_number(text, has_point, value))
        return NULL;
    return table_number(table, column, value);
}
