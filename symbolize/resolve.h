/* Fills a cached module's answers: from its symbols here, and from its DWARF in the helper. */
#pragma once

#include "symbolize/module_cache.h"

/* Afterwards the module has an answer for each of @addresses. */
void resolve_addresses(struct cached_module *module, const uint64_t *addresses, size_t count);
