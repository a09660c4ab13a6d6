/*
 * A site is all that the walker knows about one address in generated code: its blob, the state of
 * the frame there, and the methods that it stands for. Working that out takes many reads of the
 * JVM, so it is kept for as long as the blob lasts.
 */
#pragma once

#include "lib/unwind/arch/hotspot.h"
#include "lib/unwind/runtime/hotspot/flow.h"
#include "lib/unwind/runtime/hotspot/methods.h"

struct scope {
    const char *name, *file;
    uint32_t line;
};

struct site {
    struct blob *blob;
    const struct scope *scopes; /* Innermost first. None unless the blob's method is known for sure. */
    uint16_t scope_count;
    uint8_t frame;     /* enum hotspot_frame */
    bool is_recorded;  /* The compiler recorded scopes for this very address. */
    bool is_estimate;  /* The scopes are those that the safepoints further on share. */
    bool follows_call; /* Only for return addresses. */
    struct frame_end end;
};

/* A piece of the interpreter that enters methods. Up to @frame_start it has pushed nothing. */
struct method_entry {
    struct address_range range;
    uint64_t frame_start;
};

DEFINE_HASH_MAP(site_map, struct site)

/* Zeroed and with its blobs loaded, it is empty. */
struct site_cache {
    bool records_all_scopes; /* -XX:+DebugNonSafepoints */
    struct blob_cache blobs;
    struct method_cache methods;
    struct site_map sites;
    struct arena scopes;
    VECTOR(struct method_entry) entries;
};

/* @pc is exact if @interrupted, or else a return address. The site has no blob if none holds @pc. */
struct site site_cache_find(struct site_cache *cache, struct vm *vm, uint64_t pc, bool interrupted);

/* The same for a return address, in a frame that is in @stack from @stack_pointer up. */
struct site site_cache_find_call(struct site_cache *cache, struct vm *vm, uint64_t pc,
                                 const struct stack_copy *stack, uint64_t stack_pointer);

/* The compiled method of @blob has been seen to return to @pc, which is a recorded call. */
void site_note_caller(struct blob *blob, const struct vm *vm, uint64_t pc);

/* Whether the instruction before @pc is a call. *@callee is then its target, or 0 if it is indirect. */
bool site_read_call(struct vm *vm, uint64_t pc, uint64_t *callee);

size_t site_cache_memory(const struct site_cache *cache);
void site_cache_clear(struct site_cache *cache);
