/* Finds the files of split DWARF. Their reader checks the id, so it may ask for one after another. */
#pragma once

#include "symbolize/debug_search.h"

/* Opens a .dwo file that the binary's DWARF names, or for "" its .dwp package, after @skipped others. */
int split_search_open(struct debug_search *search, const char *path, unsigned skipped);
