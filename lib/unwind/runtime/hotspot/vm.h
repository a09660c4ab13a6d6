/*
 * HotSpot exports tables of its own structures' fields and sizes, for its serviceability agent.
 * A vm holds the entries that the walker needs, and reads the running JVM with them.
 */
#pragma once

#include "lib/unwind/runtime/runtime.h"

/* A field's offset, a static field's address, or a type's size. vm.c has HotSpot's name for each. */
enum vm_item {
    VM_MAJOR_VERSION,
    VM_CODE_HEAPS,
    VM_INTERPRETER,
    VM_CALL_STUB_RETURN,
    VM_COUNTERS,
    VM_FLAGS,
    VM_FLAG_COUNT,
    VM_FLAG_NAME,
    VM_FLAG_ADDRESS,
    VM_FLAG_BYTES,
    VM_COUNTERS_FIRST,
    VM_COUNTER_LENGTH,
    VM_COUNTER_NAME,
    VM_COUNTER_DATA,

    VM_ARRAY_LENGTH,
    VM_ARRAY_ITEMS,
    VM_HEAP_MEMORY,
    VM_HEAP_SEGMENT_MAP,
    VM_HEAP_SEGMENT_SHIFT,
    VM_SPACE_START,
    VM_SPACE_END,
    VM_BLOCK_USED,
    VM_BLOCK_BYTES,

    VM_BLOB_NAME,
    VM_BLOB_SIZE,
    VM_BLOB_FRAME_WORDS,
    VM_BLOB_FRAME_COMPLETE,
    VM_BLOB_CODE,
    VM_BLOB_MUTABLE_DATA,
    VM_BLOB_MUTABLE_SIZE,
    VM_BLOB_RELOCATION_SIZE,
    VM_NMETHOD_METHOD,
    VM_NMETHOD_ID,
    VM_NMETHOD_VERIFIED_ENTRY,
    VM_NMETHOD_STUBS,
    VM_NMETHOD_ORIGINAL_PC,
    VM_NMETHOD_METADATA,
    VM_NMETHOD_SCOPES,
    VM_NMETHOD_POINTS,
    VM_NMETHOD_DEPENDENCIES,
    VM_NMETHOD_IMMUTABLE_DATA,
    VM_NMETHOD_BYTES,
    VM_POINT_PC,
    VM_POINT_SCOPE,
    VM_POINT_BYTES,

    VM_QUEUE_BUFFER,
    VM_QUEUE_END,
    VM_CODELET_SIZE,
    VM_CODELET_DESCRIPTION,

    VM_METHOD_BODY,
    VM_BODY_POOL,
    VM_BODY_WORDS,
    VM_BODY_FLAGS,
    VM_BODY_CODE_SIZE,
    VM_BODY_NAME,
    VM_BODY_BYTES,
    VM_POOL_CLASS,
    VM_POOL_LENGTH,
    VM_POOL_SOURCE_FILE,
    VM_POOL_BYTES,
    VM_CLASS_NAME,
    VM_CLASS_LOADER,
    VM_SYMBOL_LENGTH,
    VM_SYMBOL_TEXT,
    VM_ITEM_COUNT,
};

enum vm_status {
    VM_UNREADABLE,
    VM_READY,
    VM_UNKNOWN_VERSION,
    VM_UNKNOWN_TABLES,
};

struct vm {
    struct target_memory *memory;
    struct vm_library *library;
    uint64_t bias; /* Of the library. */
    int64_t time;  /* Of the sample that is being walked. */

    unsigned version;
    uint64_t items[VM_ITEM_COUNT];
    uint8_t widths[VM_ITEM_COUNT];
};

/* The start of a structure, copied from the JVM. */
struct vm_object {
    size_t size;
    uint8_t bytes[512];
};

/* What is known of one libjvm.so. Returns NULL for any other module. Free it with free(). */
struct vm_library *vm_library_create(const struct module *module, const struct elf_exports *exports);

/* Reads the tables that the library exports. */
enum vm_status vm_load(struct vm *vm);

bool vm_read_object(struct vm *vm, uint64_t address, uint64_t size, struct vm_object *object);

/* Each gives 0 on failure. A static field has a @base of 0. */
uint64_t vm_read_field(struct vm *vm, uint64_t base, enum vm_item field);
uint64_t vm_field(const struct vm *vm, const struct vm_object *object, enum vm_item field);

/* The address of the count of unloaded classes that jstat shows, or 0. */
uint64_t vm_find_unload_counter(struct vm *vm);

/* Whether it runs with -XX:+DebugNonSafepoints. */
bool vm_records_all_scopes(struct vm *vm);
