/*
 * Reads CSV as profilers export it and spreadsheets save it again: with commas, semicolons or tabs, any
 * quoting, columns in any order, text above the header, and decimal points or commas.
 */
#pragma once

#include "lib/import/importer.h"

enum {
    TABLE_MAX_COLUMNS = 128
};

struct table_cell {
    struct slice text; /* Without quotes and outer blanks. */
    size_t indent;
};

struct table {
    struct importer *importer;
    const char *key; /* A title that marks the header. */
    char separator;
    bool decimal_comma;
    struct table_cell cells[TABLE_MAX_COLUMNS]; /* Those that the row lacks are empty. */
    size_t count;
};

/* True if @line has a column called @title. */
bool table_has_title(struct slice line, const char *title);

/* Reads up to the header, which is the first line with a column called @key, and leaves that in @cells. */
struct error *table_start(struct table *table, struct importer *importer, const char *key);

/* While @cells is the header. Returns the position of the column of that name, or -1. */
int table_column(const struct table *table, const char *title);

/* Steps over empty rows, repeated headers and lines that are no rows. */
bool table_next_row(struct table *table);

/* An empty cell counts as zero. */
struct error *table_number(const struct table *table, int column, double *value);

/* For a column of whole numbers, where "1,500" and "1.500" can only be the same. */
struct error *table_count(const struct table *table, int column, double *value);
