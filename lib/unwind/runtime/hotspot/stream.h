/* HotSpot's compressed streams, which hold line tables and the scopes of compiled code. */
#pragma once

#include "lib/base/cursor.h"

/* Reads an integer in the UNSIGNED5 coding of JDK @version. */
uint32_t stream_read(struct cursor *stream, unsigned version);

/* The length of the line table that starts @stream, or 0 if it has no end there. */
size_t stream_line_table_size(struct cursor stream, unsigned version);

/* The line of the bytecode at @index, or 0. */
uint32_t stream_find_line(struct cursor table, unsigned version, uint32_t index);
