/* A code object's table of lines, in each of the three formats that CPython has had since 3.8. */
#pragma once

#include "lib/base/cursor.h"

/* @place is a frame's position in its bytecode, as that version counts it. Returns 0 where there is no line.
 */
uint32_t python_line_at(unsigned minor, struct cursor table, uint32_t first_line, int32_t place);
