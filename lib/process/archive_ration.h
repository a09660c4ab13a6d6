/*
 * Libraries inside archives are searched for and copied to memory. Any user can map any page of a large file
 * over and over, so both the copies and the bytes that are read for them are rationed. Zero it first.
 */
#pragma once

#include "lib/process/module_search.h"

struct archive_ration {
    uint64_t copied_bytes; /* Of the copies that are still held. */
    uint64_t debt;         /* Bytes that were lately searched or copied. */
};

/* Whether a mapping at @offset may be of a member, where its file gave @module, or else @trouble. */
bool archive_may_have_member(const struct module *module, enum module_trouble trouble, uint64_t offset);

/* As module_search_load_member(), within the ration. @offset is that of the search's request. */
struct module *archive_ration_load(struct archive_ration *ration, struct module_search *search,
                                   uint64_t offset, enum module_trouble *trouble);

/* Gives back the room of @module, if it is a copy. */
void archive_ration_return(struct archive_ration *ration, const struct module *module);

/* Forgives some of the debt. Call it about once a second. */
void archive_ration_renew(struct archive_ration *ration);
