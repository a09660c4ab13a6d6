/* A table of values, stored column by column, each in the smallest encoding that loses nothing. */
#pragma once

#include "lib/base/cursor.h"
#include "lib/base/sink.h"

/* @values holds @columns items for each row. */
void columns_write(const double *values, size_t rows, size_t columns, struct sink *sink);

/* Returns false unless @section holds such a table, of finite numbers. */
bool columns_read(struct cursor section, double *values, size_t rows, size_t columns);
