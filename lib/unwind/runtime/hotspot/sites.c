#include "lib/unwind/runtime/hotspot/sites.h"

#include "lib/base/clock.h"
#include "lib/base/text.h"

/*
 * A compiled caller is checked again after this long, or after any unloading. The second time applies while
 * its own caller is a known one. Other code that calls from the very same address meanwhile is misnamed.
 */
#define CALL_TRUST_TIME (2 * SECOND)
#define KNOWN_CALLER_TRUST_TIME (60 * SECOND)

enum {
    MAX_CODELETS = 2048,
    LOOK_AHEAD = 1024,
};

static bool name_link(struct site_cache *cache, struct vm *vm, const struct blob *blob, uint64_t address,
                      struct link link, struct scope *scope)
{
    /* Compiled code keeps its methods alive, so one check during the blob's life is enough. */
    const struct method *method = method_cache_find(&cache->methods, vm, address, blob->first_seen);
    if (!method || link.last_index > method->bytecode_size + 1)
        return false;
    uint32_t first = method_line(method, vm, link.first_index ? link.first_index - 1 : 0);
    uint32_t last = method_line(method, vm, link.last_index ? link.last_index - 1 : 0);
    *scope = (struct scope){method->name, method->file, first == last ? first : 0};
    return true;
}

/* With an empty @chain, the site stands for the blob's own method. */
static void name_site(struct site_cache *cache, struct records *records, const struct chain *chain,
                      struct site *site)
{
    const struct blob *blob = site->blob;
    struct scope scopes[MAX_SCOPES];
    size_t count = chain->count;
    for (size_t i = 0; i < count; i++) {
        uint64_t address = 0, slot = blob->metadata.start + (chain->links[i].method - 1ULL) * sizeof(slot);
        if (range_has(blob->metadata, slot))
            records_read(records, slot, &address, sizeof(address));
        if ((!i && address != blob->method) ||
            !name_link(cache, records->vm, blob, address, chain->links[i], &scopes[count - 1 - i]))
            return;
    }
    const struct method *method =
        count ? NULL : method_cache_find(&cache->methods, records->vm, blob->method, blob->first_seen);
    if (method)
        scopes[count++] = (struct scope){method->name, method->file, 0};
    site->scopes = (const struct scope *)arena_copy(&cache->scopes, scopes, count * sizeof(*scopes));
    site->scope_count = (uint16_t)count;
}

/* Where every stretch of code has a point at its end, the next is the right one, short of a return. */
static void take_next_point(struct records *records, uint64_t pc, const uint8_t *code, struct chain *chain)
{
    struct point point = records_find_point(records, pc);
    if (hotspot_has_return(code, point.pc - pc < LOOK_AHEAD ? point.pc - pc : LOOK_AHEAD) ||
        !records_read_chain(records, point.scope, chain))
        chain->count = 0;
}

static void describe_interrupted_method(struct site_cache *cache, struct records *records, uint64_t pc,
                                        struct site *site)
{
    const struct blob *blob = site->blob;
    uint8_t code[LOOK_AHEAD] = {0};
    records_read(records, pc, code, sizeof(code));
    site->frame =
        pc <= blob->verified_entry || pc >= blob->stubs || !blob->frame_bytes
            ? HOTSPOT_FRAME_ABSENT
            : hotspot_compiled_frame(code, pc < blob->frame_complete ? blob->frame_complete - pc : 0,
                                     blob->frame_bytes);
    struct flow flow = {0};
    if (blob->kind == BLOB_COMPILED && site->frame == HOTSPOT_FRAME_BUILT && pc >= blob->frame_complete) {
        flow_follow(records, pc, &flow);
        site->end = flow.end;
        site->is_estimate = !cache->records_all_scopes;
        if (flow.end.base == BASE_STACK_POINTER && flow.end.offset == sizeof(uint64_t))
            site->frame = HOTSPOT_FRAME_ABSENT;
        else if (cache->records_all_scopes)
            take_next_point(records, pc, code, &flow.chain);
    }
    name_site(cache, records, &flow.chain, site);
}

bool site_read_call(struct vm *vm, uint64_t pc, uint64_t *callee)
{
    uint8_t code[HOTSPOT_CALL_BYTES];
    *callee = 0;
    return target_memory_read(vm->memory, pc - sizeof(code), code, sizeof(code)) &&
           hotspot_call_before(code, pc, callee);
}

/* Calls that cannot reach a safepoint have no scopes of their own. */
static void describe_calling_method(struct site_cache *cache, struct records *records, uint64_t pc,
                                    struct site *site)
{
    struct point point = records_find_point(records, pc);
    struct chain chain;
    site->is_recorded = point.pc == pc && point.scope;
    site->follows_call = site->is_recorded || site_read_call(records->vm, pc, &(uint64_t){0});
    if (!site->is_recorded && site->follows_call) {
        describe_interrupted_method(cache, records, pc, site);
        site->frame = HOTSPOT_FRAME_BUILT;
    } else if (site->is_recorded && records_read_chain(records, point.scope, &chain)) {
        name_site(cache, records, &chain, site);
    }
}

/* The interpreter is a queue of codelets, each of which says what it is for. */
static void read_method_entries(struct site_cache *cache, struct vm *vm)
{
    uint64_t queue = vm_read_field(vm, 0, VM_INTERPRETER),
             codelet = vm_read_field(vm, queue, VM_QUEUE_BUFFER);
    uint64_t end = codelet + vm_read_field(vm, queue, VM_QUEUE_END), size = 1;
    for (size_t i = 0; i < MAX_CODELETS && codelet < end && size; i++, codelet += size) {
        char description[32];
        uint8_t code[LOOK_AHEAD];
        size = vm_read_field(vm, codelet, VM_CODELET_SIZE);
        target_memory_text(vm->memory, vm_read_field(vm, codelet, VM_CODELET_DESCRIPTION), description,
                           sizeof(description));
        if (!text_starts_with(description, "method entry point"))
            continue;
        size_t count =
            target_memory_read_some(vm->memory, codelet, code, size < sizeof(code) ? size : sizeof(code));
        size_t start = hotspot_find_interpreter_prologue(code, count);
        vector_push(&cache->entries, (struct method_entry){{codelet, codelet + size},
                                                           codelet + (start < count ? start : size)});
    }
}

static bool describe_interrupted_stub(struct site_cache *cache, struct vm *vm, uint64_t pc, struct site *site)
{
    uint8_t code[LOOK_AHEAD] = {0};
    bool was_read = target_memory_read_some(vm->memory, pc, code, sizeof(code));
    if (site->blob->kind != BLOB_INTERPRETER) {
        site->frame = site->blob->kind == BLOB_ADAPTER ? hotspot_adapter_frame(code, sizeof(code))
                                                       : hotspot_stub_frame(code);
        return was_read;
    }
    if (!cache->entries.count)
        read_method_entries(cache, vm);
    site->frame = hotspot_interpreter_frame(code);
    vector_for_each (entry, &cache->entries)
        if (range_has(entry->range, pc) && pc <= entry->frame_start)
            site->frame = HOTSPOT_FRAME_ENTERING;
    return was_read;
}

/* Returns whether the site is worth keeping. */
static bool describe(struct site_cache *cache, struct vm *vm, uint64_t pc, bool interrupted,
                     struct site *site)
{
    if (site->blob->name && interrupted)
        return describe_interrupted_stub(cache, vm, pc, site);
    if (site->blob->name) {
        site->follows_call = site_read_call(vm, pc, &(uint64_t){0});
        return !target_memory_is_cut_off(vm->memory);
    }
    struct records records;
    records_init(&records, vm, site->blob);
    if (interrupted)
        describe_interrupted_method(cache, &records, pc, site);
    else
        describe_calling_method(cache, &records, pc, site);
    /* It may have been freed while it was being read. */
    if (!blob_lasted(site->blob, vm, INT64_MAX))
        *site = (struct site){0};
    return !records.failed && site->scope_count;
}

static bool has_caller(const struct blob *blob, uint64_t pc)
{
    for (size_t i = 0; i < ARRAY_LENGTH(blob->callers); i++)
        if (blob->callers[i] == (uint32_t)pc)
            return blob->callers[i];
    return false;
}

void site_note_caller(struct blob *blob, const struct vm *vm, uint64_t pc)
{
    if (vm->time - blob->ran_at >= CALL_TRUST_TIME || has_caller(blob, pc))
        return;
    memmove(blob->callers + 1, blob->callers, sizeof(blob->callers) - sizeof(*blob->callers));
    blob->callers[0] = (uint32_t)pc;
}

/*
 * Checking each caller's blob after each sample would be the largest cost of a walk. To mislead here, code
 * that has just run must be dropped and freed, with no class unloaded, and other code must take its place
 * and make a call that returns to the very same byte. Code that ran longer ago counts only if its frame also
 * ends in a return address that it is known to have had. Other code would then need a frame of the same size,
 * and a call from the same instruction.
 */
static bool is_trusted_call(struct site_cache *cache, struct vm *vm, const struct site *site,
                            const struct stack_copy *stack, uint64_t stack_pointer)
{
    const struct blob *blob = site->blob;
    int64_t age = vm->time - blob->ran_at;
    if (!site->is_recorded || blob->is_gone || age >= KNOWN_CALLER_TRUST_TIME)
        return false;
    uint64_t caller;
    if (age >= CALL_TRUST_TIME &&
        !(stack_copy_read(stack, stack_pointer + blob->frame_bytes - sizeof(caller), &caller) &&
          has_caller(blob, caller)))
        return false;
    return method_cache_is_quiet(&cache->methods, vm, blob->ran_at);
}

static struct site find(struct site_cache *cache, struct vm *vm, uint64_t pc, bool interrupted,
                        const struct stack_copy *stack, uint64_t stack_pointer)
{
    uint64_t key = pc << 1 | interrupted;
    const struct site *known = site_map_get(&cache->sites, key);
    if (known)
        __builtin_prefetch(known->scopes);
    if (known &&
        (is_trusted_call(cache, vm, known, stack, stack_pointer) || blob_lasted(known->blob, vm, vm->time)))
        return *known;
    struct site site = {.blob = blob_cache_find(&cache->blobs, vm, pc)};
    if (site.blob && describe(cache, vm, pc, interrupted, &site))
        *site_map_put(&cache->sites, key) = site;
    return site;
}

struct site site_cache_find(struct site_cache *cache, struct vm *vm, uint64_t pc, bool interrupted)
{
    return find(cache, vm, pc, interrupted, &(struct stack_copy){0}, 0);
}

struct site site_cache_find_call(struct site_cache *cache, struct vm *vm, uint64_t pc,
                                 const struct stack_copy *stack, uint64_t stack_pointer)
{
    return find(cache, vm, pc, false, stack, stack_pointer);
}

size_t site_cache_memory(const struct site_cache *cache)
{
    return blob_cache_memory(&cache->blobs) + method_cache_memory(&cache->methods) + cache->scopes.size +
           cache->sites.size * sizeof(*cache->sites.entries);
}

void site_cache_clear(struct site_cache *cache)
{
    blob_cache_clear(&cache->blobs);
    method_cache_clear(&cache->methods);
    site_map_deinit(&cache->sites);
    arena_deinit(&cache->scopes);
    vector_deinit(&cache->entries);
}
