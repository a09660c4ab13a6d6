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
    /* The sample that is being walked. */
    const struct thread *thread;
    int64_t time;

    size_t reads_left; /* So that a process cannot keep the collector to itself. */
    bool has_exited;

    unsigned version;
    uint64_t items[VM_ITEM_COUNT];
    uint8_t widths[VM_ITEM_COUNT];
};

/* The start of a structure, copied from the JVM. */
struct vm_object {
    size_t size;
    uint8_t bytes[512];
};

/* Reads the tables that @library, which is libjvm.so, exports. */
enum vm_status vm_load(struct vm *vm, const struct mapping *library);

/* Returns the count of bytes, which stops short at an unmapped page. */
size_t vm_read_some(struct vm *vm, uint64_t address, void *bytes, size_t size);
bool vm_read(struct vm *vm, uint64_t address, void *bytes, size_t size);
bool vm_read_object(struct vm *vm, uint64_t address, uint64_t size, struct vm_object *object);

/* Reads a C string, cut to fit. It is empty on failure. */
void vm_read_text(struct vm *vm, uint64_t address, char *text, size_t size);

/* Each gives 0 on failure. A static field has a @base of 0. */
uint64_t vm_read_word(struct vm *vm, uint64_t address);
uint64_t vm_read_field(struct vm *vm, uint64_t base, enum vm_item field);
uint64_t vm_field(const struct vm *vm, const struct vm_object *object, enum vm_item field);

/* The address of one of the counters that jstat shows, or 0. */
uint64_t vm_find_counter(struct vm *vm, const char *name);
bool vm_flag_is_on(struct vm *vm, const char *name);
