/* Fills a cached module's answers: from its symbols here, and from its DWARF in the helper. */
#pragma once

#include "symbolize/helper/client.h"
#include "symbolize/module_cache.h"

/* What resolving needs, and keeps from one profile to the next. */
struct resolver {
    struct debug_places places;
    struct module_cache cache;
    struct helper helper;
    int64_t time_limit; /* For the helper, on one module of one profile. */
};

/* Afterwards the module has an answer for each of @addresses, however bare, unless it has a read problem. */
void resolve_addresses(struct resolver *resolver, struct cached_module *module, struct debug_search *search,
                       const uint64_t *addresses, size_t count);

/* Call after each profile. What the cache lets go of, the helper does too. */
void resolver_trim(struct resolver *resolver);
