/*
 * Reads a compiled method's code, and what the compiler recorded about it: points (PcDescs), each with
 * the scopes of the methods that are inlined there. Those are many small reads of a few pages, so a
 * reader keeps the pages. It is meant to last for one site.
 */
#pragma once

#include "lib/unwind/runtime/hotspot/blobs.h"

enum {
    MAX_SCOPES = 128,
    RECORD_PAGES = 8,
    RECORD_PAGE_BYTES = 4096,
};

struct records {
    struct vm *vm;
    const struct blob *blob;
    bool failed; /* A page could not be read, so what was found may be incomplete. */
    size_t pages_read, latest;
    uint64_t addresses[RECORD_PAGES];
    uint8_t pages[RECORD_PAGES][RECORD_PAGE_BYTES];
};

struct point {
    uint64_t pc;
    uint32_t scope; /* The offset of its innermost scope, or 0. */
};

/* Methods that are inlined in one another, outermost first. */
struct chain {
    size_t count;
    struct link {
        uint32_t method; /* Its index in the blob's metadata, from 1. */
        /* The bytecode's index plus 1. Only the last link may stand for a span of them. */
        uint32_t first_index, last_index;
    } links[MAX_SCOPES];
};

void records_init(struct records *records, struct vm *vm, const struct blob *blob);

/* Returns the count of bytes. */
size_t records_read(struct records *records, uint64_t address, void *bytes, size_t size);

/* As that, but it gives the bytes in place if it can, and else in @spare. They last until the next call. */
const uint8_t *records_peek(struct records *records, uint64_t address, uint8_t *spare, size_t *size);

/* The first point at or after @pc, or a zeroed one. */
struct point records_find_point(struct records *records, uint64_t pc);

/* Returns false if the scopes from offset @scope are implausible. */
bool records_read_chain(struct records *records, uint32_t scope, struct chain *chain);

/* Cuts @chain down to the calls that @other has too. */
void chain_keep_shared(struct chain *chain, const struct chain *other);
