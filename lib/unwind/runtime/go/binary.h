/* What is known of one Go module, for every process that maps it. */
#pragma once

#include "lib/unwind/runtime/go/call_index.h"
#include "lib/unwind/walk.h"

DEFINE_HASH_MAP(go_facts_map, struct go_facts)
DEFINE_HASH_MAP(call_map, uint64_t)

struct go_binary {
    const struct module *module; /* Use it, and the table, only while a mapping holds it. */
    struct go_table table;
    struct go_facts_map facts;
    struct call_map calls;   /* Answers of go_binary_find_caller(). */
    struct call_index index; /* Built on first use. */
    bool has_tried_index, has_index;
};

/* Returns NULL unless Go's linker made @module. */
struct go_binary *go_binary_create(const struct module *module);
void go_binary_destroy(struct go_binary *binary);
size_t go_binary_bytes(const struct go_binary *binary);

/* Addresses are ELF addresses. If the file cannot be read just now, these tell @walk. */
struct go_facts go_binary_facts(struct go_binary *binary, struct walk *walk, uint64_t address);

/*
 * As go_code_find_call(). With @is_closure, the caller is the function in which the closure at @caller
 * was written.
 */
uint64_t go_binary_find_caller(struct go_binary *binary, struct walk *walk, uint64_t caller, bool is_closure,
                               uint64_t callee);

/* Returns NULL if there is too much code. */
const struct call_index *go_binary_index(struct go_binary *binary, struct walk *walk);
