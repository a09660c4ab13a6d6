/*
 * All the code that HotSpot generates is in blobs: one for each compiled method, one for the
 * interpreter, and others for stubs. A blob may be freed and its place taken at any time, so a
 * cached one counts for a sample only once it has been seen unchanged after that sample. The one
 * exception is for known calls, in sites.c.
 *
 * A zeroed cache is empty. Blobs last until it is cleared.
 */
#pragma once

#include "lib/base/arena.h"
#include "lib/unwind/runtime/hotspot/vm.h"

enum blob_kind {
    BLOB_COMPILED,
    BLOB_NATIVE_WRAPPER, /* The compiled way into a native method. */
    BLOB_INTERPRETER,
    BLOB_DISPATCH, /* A stub that makes no frame, and mostly jumps on to a method. */
    BLOB_ADAPTER,  /* Moves arguments between the interpreter's places and those of compiled code. */
    BLOB_UPCALL,   /* The way from C into Java through java.lang.foreign. */
    BLOB_STUB,
};

struct address_range {
    uint64_t start, end;
};

static inline bool range_has(struct address_range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

/* What every frame needs comes first, so that it shares a cache line or two. */
struct blob {
    int64_t ran_at; /* The time of the sample that led to the last check. */
    bool is_gone;
    uint8_t kind;         /* enum blob_kind */
    uint32_t frame_bytes; /* With the return address. 0 if it has no fixed size. */
    const char *name;     /* Of a stub. */
    uint64_t stubs;       /* Where a compiled method's own code ends. */
    uint32_t callers[4];  /* The low halves of its latest return addresses into compiled code. */

    int64_t checked_at;
    int64_t known_since; /* Before this, other code may have been here. */
    uint64_t code, frame_complete;
    struct address_range range;
    int64_t first_seen;
    uint64_t identity;

    /* Of a compiled method or a native wrapper. */
    uint64_t method, verified_entry;
    uint32_t original_pc_offset;   /* In a frame that is to be deoptimized, from the stack pointer. */
    struct address_range points;   /* PcDescs: the places for which scopes were recorded. */
    struct address_range metadata; /* The methods that scopes refer to. */
    uint64_t scopes;
};

struct code_heap {
    struct address_range range;
    uint64_t segment_map;
    unsigned segment_shift;
};

struct blob_cache {
    struct code_heap heaps[8];
    size_t heap_count;
    uint64_t compiled_name;      /* The address of the name that all compiled methods have, or 0. */
    VECTOR(struct blob *) blobs; /* Sorted, and never overlapping. */
    struct arena arena;
};

/* Finds the code heaps. Returns false if they are implausible. */
bool blob_cache_load(struct blob_cache *cache, struct vm *vm);

/* Returns NULL if @address is in no code heap. */
const struct code_heap *blob_cache_heap(const struct blob_cache *cache, uint64_t address);

/* Returns NULL if no blob holds @address. */
struct blob *blob_cache_find(struct blob_cache *cache, struct vm *vm, uint64_t address);

/* Whether @blob was still in its place at @time, as far as can be told. */
bool blob_lasted(struct blob *blob, struct vm *vm, int64_t time);

size_t blob_cache_memory(const struct blob_cache *cache);

/* Frees everything, but remembers the heaps. */
void blob_cache_clear(struct blob_cache *cache);
