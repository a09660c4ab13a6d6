#include "lib/unwind/runtime/go/binary.h"

enum {
    MAX_REMEMBERED_FACTS = 90000,
    MAX_REMEMBERED_CALLS = 4096,
};

struct go_binary *go_binary_create(const struct module *module)
{
    if (!module_has_file(module) || !go_table_is_expected(&module->image))
        return NULL;
    struct go_binary *binary = memory_allocate(1, sizeof(*binary));
    binary->module = module;
    go_table_init(&binary->table, &module->image);
    return binary;
}

void go_binary_destroy(struct go_binary *binary)
{
    go_facts_map_deinit(&binary->facts);
    call_map_deinit(&binary->calls);
    call_index_deinit(&binary->index);
    free(binary);
}

size_t go_binary_bytes(const struct go_binary *binary)
{
    return sizeof(*binary) + binary->facts.size * sizeof(*binary->facts.entries) +
           binary->calls.size * sizeof(*binary->calls.entries) + call_index_memory(&binary->index);
}

struct go_facts go_binary_facts(struct go_binary *binary, struct walk *walk, uint64_t address)
{
    const struct go_facts *known = go_facts_map_get(&binary->facts, address);
    if (known)
        return *known;
    uint64_t failed_reads = binary->module->failed_reads;
    struct go_facts facts = go_code_facts(&binary->table, address);
    if (!rule_cache_was_read(walk->rules, binary->module, failed_reads))
        return (struct go_facts){.role = GO_FOREIGN};
    if (binary->facts.count >= MAX_REMEMBERED_FACTS)
        go_facts_map_deinit(&binary->facts);
    return *go_facts_map_put(&binary->facts, address) = facts;
}

uint64_t go_binary_find_caller(struct go_binary *binary, struct walk *walk, uint64_t caller, bool is_closure,
                               uint64_t callee)
{
    uint64_t key = hash_pair(callee, is_closure ? ~caller : caller);
    const uint64_t *known = call_map_get(&binary->calls, key);
    if (known)
        return *known;
    uint64_t failed_reads = binary->module->failed_reads;
    if (is_closure)
        caller = go_code_closure_parent(&binary->table, caller);
    uint64_t call = go_code_find_call(&binary->table, caller, callee);
    if (!rule_cache_was_read(walk->rules, binary->module, failed_reads))
        return 0;
    if (binary->calls.count >= MAX_REMEMBERED_CALLS)
        call_map_deinit(&binary->calls);
    return *call_map_put(&binary->calls, key) = call;
}

const struct call_index *go_binary_index(struct go_binary *binary, struct walk *walk)
{
    if (!binary->has_tried_index) {
        uint64_t failed_reads = binary->module->failed_reads;
        call_index_deinit(&binary->index);
        binary->index.table = &binary->table;
        binary->has_index = call_index_build(&binary->index);
        binary->has_tried_index = rule_cache_was_read(walk->rules, binary->module, failed_reads);
    }
    return binary->has_tried_index && binary->has_index ? &binary->index : NULL;
}
