#include "lib/unwind/runtime/go/call_index.h"

#include "lib/base/scope.h"

enum {
    MAX_TEXT_BYTES = 128 << 20,
    MAX_SITES = 2 << 20,
    MAX_DETOUR_CALLS = 3,
    MAX_DETOUR_STEPS = 64,
    MAX_CALLERS = 256,
};

bool call_index_build(struct call_index *index)
{
    const struct go_table *table = index->table;
    uint64_t size = table->text_end - table->text;
    if (size > MAX_TEXT_BYTES)
        return false;
    for (uint64_t start = table->text; index->sites.count < MAX_SITES;) {
        struct code_scan scan;
        SCOPED_FREE void *bytes = go_code_read(table->image, start, table->text_end, &scan);
        if (scan.size < ARCH_GO_CALL_BYTES)
            return true;
        for (uint64_t return_address, callee; arch_go_next_call(&scan, &return_address, &callee);) {
            if (callee - table->text >= size || callee % ARCH_GO_FUNCTION_ALIGNMENT)
                continue;
            uint32_t *first = callee_map_put(&index->callees, callee);
            vector_push(&index->sites, (struct call_site){(uint32_t)(return_address - table->text), *first});
            *first = (uint32_t)index->sites.count;
        }
        start += scan.size - (ARCH_GO_CALL_BYTES - 1);
    }
    call_index_deinit(index);
    return false;
}

void call_index_deinit(struct call_index *index)
{
    vector_deinit(&index->sites);
    callee_map_deinit(&index->callees);
}

size_t call_index_memory(const struct call_index *index)
{
    return index->sites.capacity * sizeof(struct call_site) +
           index->callees.size * sizeof(struct callee_map_entry);
}

/* A call that leaves a known stack. */
struct detour {
    uint64_t function, end;
    int calls;
};

/* It may come back to a function of the stack, or stand in for one that was called through a pointer. */
static bool rejoins(const struct call_index *index, const struct stacked_call *stack, size_t count,
                    struct detour detour)
{
    for (size_t i = 0; i < count; i++)
        if (stack[i].end == detour.end)
            return stack[i].function == detour.function ||
                   (stack[i].is_indirect && !callee_map_get(&index->callees, detour.function));
    return false;
}

enum call_rival call_index_find_rival(const struct call_index *index, const struct stacked_call *stack,
                                      size_t count, size_t position)
{
    enum call_rival rival = RIVAL_NONE;
    struct detour queue[MAX_DETOUR_STEPS] = {{stack[position].function, stack[position].end, 0}};
    const struct stacked_call *caller = &stack[position + 1];
    for (size_t next = 0, queued = 1, left = MAX_CALLERS; next < queued; next++) {
        const uint32_t *first = callee_map_get(&index->callees, queue[next].function);
        for (uint32_t link = first ? *first : 0; link && left;
             link = index->sites.items[link - 1].next_plus_one, left--) {
            uint64_t return_address = index->table->text + index->sites.items[link - 1].return_address;
            if (!next && return_address == caller->return_address)
                continue;
            struct go_facts facts = go_code_facts(index->table, return_address - 1);
            struct detour detour = {facts.start, queue[next].end + (uint64_t)facts.depth + sizeof(uint64_t),
                                    queue[next].calls + 1};
            if (facts.role != GO_ORDINARY || detour.end > stack[count - 1].end)
                continue;
            if (!next && detour.function == caller->function)
                rival = RIVAL_LINE;
            else if (rejoins(index, stack, count, detour))
                return RIVAL_PATH;
            else if (detour.calls < MAX_DETOUR_CALLS && queued < MAX_DETOUR_STEPS)
                queue[queued++] = detour;
        }
    }
    return rival;
}
