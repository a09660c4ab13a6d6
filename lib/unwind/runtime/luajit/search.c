#include "lib/unwind/runtime/luajit/search.h"

#include <ctype.h>

enum {
    MAX_LEADS = 50000,
    MAX_ARRAY_ITEMS = 256,
    MAX_NODES = 4096, /* A larger table holds data, and not code. */
    MAX_STACK_SLOTS = 2048,
    WORK_PER_PAGE = 256, /* So that objects which are all in the cache still use up the budget. */
};

/* GCtab, Node and GCupval. */
struct lua_table {
    uint64_t next;
    uint8_t marks, type;
    uint64_t array, gray, metatable, nodes;
    uint32_t array_size, node_mask;
};

struct lua_node {
    uint64_t value, key, next;
};

struct lua_upvalue {
    uint64_t next;
    uint8_t marks, type;
    uint64_t own_value[2], value;
};

static bool spend(struct lua_search *search, int64_t work)
{
    search->work += work;
    search->heap.pages_left -= search->work / WORK_PER_PAGE;
    search->work %= WORK_PER_PAGE;
    return search->heap.pages_left > 0;
}

static bool is_identifier(const char *name)
{
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || name[length] == '_' || (unsigned char)name[length] > 127)
        length++;
    return length && !name[length] && length < LUA_NAME_SIZE - 1 && !isdigit((unsigned char)*name);
}

static void add_lead(struct lua_search *search, struct lua_lead lead, const char *name)
{
    if (!lead.address || search->leads.count == MAX_LEADS)
        return;
    bool is_named = is_identifier(name);
    /* A function is worth a second look if it has been seen only without a name. */
    bool *visit = lua_visit_map_put(&search->visits, lead.address + (is_named && !lead.chunk) +
                                                         2 * (uint64_t)(is_named && lead.chunk) +
                                                         4 * (uint64_t)lead.naming);
    if (*visit)
        return;
    *visit = true;
    if (is_named) {
        size_t start = search->names.count + 1;
        vector_resize(&search->names, start + strlen(name) + 1);
        memcpy(search->names.items + start, name, strlen(name) + 1);
        lead.name = (uint32_t)start;
    }
    vector_push(&search->leads, lead);
}

static void add_value(struct lua_search *search, uint64_t value, const char *name, uint64_t chunk)
{
    uint64_t type = lua_value_type(value);
    struct lua_lead lead = {.address = lua_value_address(value), .type = (uint8_t)type, .chunk = chunk};
    if (type == LUA_CLOSURE || type == LUA_TABLE || type == LUA_THREAD)
        add_lead(search, lead, type == LUA_CLOSURE ? name : "");
}

static void add_values(struct lua_search *search, uint64_t address, uint64_t count, uint64_t limit)
{
    uint64_t value;
    for (uint64_t i = 0; i < count && i < limit && spend(search, 1); i++)
        if (lua_heap_read(&search->heap, address + i * sizeof(value), &value, sizeof(value)))
            add_value(search, value, "", 0);
}

static bool visit_prototype(struct lua_search *search, struct lua_lead lead, uint64_t address)
{
    struct lua_function_copy *function = &search->function;
    if (!lua_function_read(function, &search->heap, address))
        return false;
    bool is_chunk = !function->head.first_line && function->head.lines;
    bool has_name = lead.name && !is_chunk && (!lead.chunk || lead.chunk == function->head.chunk_name);
    struct lua_sighting sighting = {function, has_name ? search->names.items + lead.name : "",
                                    has_name || is_chunk ? LUA_NAME_FINAL : lead.naming};
    search->report(search->context, &sighting);

    spend(search, (int64_t)(function->bytes.count / 16));
    struct lua_definition inner;
    for (uint32_t position = 0;
         spend(search, 16) && lua_function_next_definition(function, &search->heap, &position, &inner);)
        add_lead(search,
                 (struct lua_lead){inner.prototype, LUA_PROTOTYPE,
                                   .naming = inner.is_anonymous ? LUA_NAME_FINAL : LUA_NAME_OPEN},
                 inner.name);
    return true;
}

static void visit_closure(struct lua_search *search, struct lua_lead lead)
{
    struct lua_heap *heap = &search->heap;
    struct lua_closure closure;
    if (!lua_heap_object(heap, lead.address, LUA_CLOSURE, &closure, sizeof(closure)))
        return;
    /* A C function's upvalues follow its address. That of coroutine.wrap holds the coroutine. */
    if (closure.builtin) {
        add_values(search, lead.address + sizeof(closure) + sizeof(uint64_t), closure.upvalue_count,
                   MAX_ARRAY_ITEMS);
        return;
    }
    if (!visit_prototype(search, lead, closure.bytecode - sizeof(struct lua_prototype)))
        return;
    for (size_t i = 0; i < closure.upvalue_count && spend(search, 4); i++) {
        struct lua_upvalue upvalue;
        uint64_t address, value;
        /* Another file may know a function only as "fn" or "callback". */
        if (lua_heap_read(heap, lead.address + sizeof(closure) + i * sizeof(address), &address,
                          sizeof(address)) &&
            lua_heap_object(heap, address, LUA_UPVALUE, &upvalue, sizeof(upvalue)) &&
            lua_heap_read(heap, upvalue.value, &value, sizeof(value)))
            add_value(search, value, lua_function_upvalue_name(&search->function, i),
                      search->function.head.chunk_name);
    }
    add_lead(search, (struct lua_lead){.address = closure.environment, .type = LUA_TABLE}, "");
}

static void visit_table(struct lua_search *search, uint64_t address)
{
    struct lua_heap *heap = &search->heap;
    struct lua_table table;
    if (!lua_heap_object(heap, address, LUA_TABLE, &table, sizeof(table)))
        return;
    for (uint64_t i = 0; table.node_mask < MAX_NODES && i <= table.node_mask && spend(search, 1); i++) {
        struct lua_node node;
        char key[LUA_NAME_SIZE];
        if (!lua_heap_read(heap, table.nodes + i * sizeof(node), &node, sizeof(node)))
            break;
        bool has_name =
            lua_value_type(node.value) == LUA_CLOSURE && lua_value_type(node.key) == LUA_STRING &&
            lua_heap_string(heap, lua_value_address(node.key), &(struct lua_string){0}, key, sizeof(key));
        add_value(search, node.value, has_name ? key : "", 0);
    }
    add_values(search, table.array, table.array_size, MAX_ARRAY_ITEMS);
    add_lead(search, (struct lua_lead){.address = table.metatable, .type = LUA_TABLE}, "");
}

static void visit_coroutine(struct lua_search *search, uint64_t address)
{
    struct lua_coroutine coroutine;
    if (!lua_heap_object(&search->heap, address, LUA_THREAD, &coroutine, sizeof(coroutine)))
        return;
    add_lead(search, (struct lua_lead){.address = coroutine.environment, .type = LUA_TABLE}, "");
    add_values(search, coroutine.stack, (coroutine.stack_end - coroutine.stack) / sizeof(uint64_t),
               MAX_STACK_SLOTS);
}

static void follow_leads(struct lua_search *search)
{
    while (search->next_lead < search->leads.count && spend(search, 16)) {
        struct lua_lead lead = search->leads.items[search->next_lead++];
        if (lead.type == LUA_PROTOTYPE)
            visit_prototype(search, lead, lead.address);
        else if (lead.type == LUA_CLOSURE)
            visit_closure(search, lead);
        else if (lead.type == LUA_TABLE)
            visit_table(search, lead.address);
        else
            visit_coroutine(search, lead.address);
    }
}

void lua_search_definitions(struct lua_search *search, uint64_t prototype)
{
    add_lead(search, (struct lua_lead){.address = prototype, .type = LUA_PROTOTYPE}, "");
    follow_leads(search);
}

void lua_search_holders(struct lua_search *search, uint64_t registry, uint64_t main_coroutine)
{
    add_values(search, registry, 1, 1);
    add_lead(search, (struct lua_lead){.address = main_coroutine, .type = LUA_THREAD}, "");
    follow_leads(search);
}

void lua_search_deinit(struct lua_search *search)
{
    lua_heap_deinit(&search->heap);
    vector_deinit(&search->leads);
    vector_deinit(&search->names);
    lua_visit_map_deinit(&search->visits);
    lua_function_deinit(&search->function);
}
