#include "lib/unwind/runtime/hotspot/sites.h"

#include "lib/base/text.h"
#include "lib/unwind/runtime/hotspot/stream.h"

enum {
    MAX_SCOPES = 128,
    MAX_CODELETS = 2048,
    LOOK_AHEAD = 1024,
};

/* A PcDesc. */
struct point {
    uint64_t pc;
    uint32_t scope; /* Its offset in the blob's scopes, or 0. */
};

static struct point point_at(const struct vm *vm, const struct blob *blob, const uint8_t *bytes)
{
    int32_t offset;
    uint32_t scope;
    memcpy(&offset, bytes + vm->items[VM_POINT_PC], sizeof(offset));
    memcpy(&scope, bytes + vm->items[VM_POINT_SCOPE], sizeof(scope));
    return (struct point){blob->code + (uint64_t)offset, scope};
}

/* Finds the first point at or after @pc, or leaves @point alone. Returns false if they cannot be read. */
static bool find_point(struct vm *vm, const struct blob *blob, uint64_t pc, struct point *point)
{
    uint8_t bytes[4096];
    uint64_t size = vm->items[VM_POINT_BYTES], low = 0, high = (blob->points.end - blob->points.start) / size;
    if (vm->items[VM_POINT_PC] + sizeof(int32_t) > size || vm->items[VM_POINT_SCOPE] + sizeof(int32_t) > size)
        return false;
    while ((high - low) * size > sizeof(bytes)) {
        uint64_t middle = low + (high - low) / 2;
        if (!vm_read(vm, blob->points.start + middle * size, bytes, size))
            return false;
        if (point_at(vm, blob, bytes).pc < pc)
            low = middle + 1;
        else
            high = middle + 1;
    }
    if (high > low && !vm_read(vm, blob->points.start + low * size, bytes, (high - low) * size))
        return false;
    for (size_t i = high - low; i-- > 0 && point_at(vm, blob, bytes + i * size).pc >= pc;)
        *point = point_at(vm, blob, bytes + i * size);
    return true;
}

/* Each scope starts with its caller's offset, its method's index from 1, and its bytecode's index plus 1. */
static size_t read_scopes(struct site_cache *cache, struct vm *vm, const struct blob *blob, uint32_t offset,
                          struct scope *scopes)
{
    for (size_t count = 0; count < MAX_SCOPES;) {
        uint8_t bytes[15];
        struct cursor stream =
            cursor_over(bytes, vm_read_some(vm, blob->scopes + offset, bytes, sizeof(bytes)));
        offset = stream_read(&stream, vm->version);
        uint64_t slot =
            blob->metadata.start + ((uint64_t)stream_read(&stream, vm->version) - 1) * sizeof(slot);
        uint32_t index = stream_read(&stream, vm->version);
        if (stream.failed || !range_has(blob->metadata, slot))
            return 0;
        uint64_t address = vm_read_word(vm, slot);
        const struct method *method = method_cache_find(&cache->methods, vm, address, true);
        if (!method || index > method->bytecode_size + 1)
            return 0;
        scopes[count++] =
            (struct scope){method->name, method->file, method_line(method, vm, index ? index - 1 : 0)};
        if (!offset)
            return address == blob->method ? count : 0;
    }
    return 0;
}

/* Without a @scope, the site stands for the blob's own method. */
static void name_site(struct site_cache *cache, struct vm *vm, struct site *site, uint32_t scope)
{
    struct scope scopes[MAX_SCOPES];
    size_t count = scope ? read_scopes(cache, vm, site->blob, scope, scopes) : 0;
    const struct method *method =
        scope ? NULL : method_cache_find(&cache->methods, vm, site->blob->method, true);
    if (method)
        scopes[count++] = (struct scope){method->name, method->file, 0};
    site->scopes = (const struct scope *)arena_copy(&cache->scopes, scopes, count * sizeof(*scopes));
    site->scope_count = (uint16_t)count;
}

/*
 * Scopes are recorded only at calls and safepoints, so an interrupted method takes those of the next
 * one, as in the JVM's own samplers. One that lies beyond a return belongs to some other path.
 */
static bool describe_interrupted_method(struct site_cache *cache, struct vm *vm, uint64_t pc,
                                        struct site *site)
{
    const struct blob *blob = site->blob;
    uint8_t code[LOOK_AHEAD] = {0};
    struct point point = {0};
    bool was_read = vm_read_some(vm, pc, code, sizeof(code)) && find_point(vm, blob, pc, &point);
    site->frame =
        pc <= blob->verified_entry || pc >= blob->stubs || !blob->frame_bytes
            ? HOTSPOT_FRAME_ABSENT
            : hotspot_compiled_frame(code, pc < blob->frame_complete ? blob->frame_complete - pc : 0,
                                     blob->frame_bytes);
    size_t distance = point.pc - pc < sizeof(code) ? point.pc - pc : sizeof(code);
    if (site->frame != HOTSPOT_FRAME_BUILT || pc < blob->frame_complete || hotspot_has_return(code, distance))
        point.scope = 0;
    site->is_estimate = point.scope && point.pc != pc;
    name_site(cache, vm, site, point.scope);
    return was_read;
}

static void read_call(struct vm *vm, uint64_t pc, struct site *site)
{
    uint8_t code[HOTSPOT_CALL_BYTES];
    site->follows_call =
        vm_read(vm, pc - sizeof(code), code, sizeof(code)) && hotspot_call_before(code, pc, &site->callee);
}

/* Calls that cannot reach a safepoint have no scopes of their own. */
static bool describe_calling_method(struct site_cache *cache, struct vm *vm, uint64_t pc, struct site *site)
{
    struct point point = {0};
    if (!find_point(vm, site->blob, pc, &point))
        return false;
    site->is_recorded = point.pc == pc && point.scope;
    read_call(vm, pc, site);
    if (!site->is_recorded && site->follows_call) {
        describe_interrupted_method(cache, vm, pc, site);
        site->frame = HOTSPOT_FRAME_BUILT;
    } else if (site->is_recorded) {
        name_site(cache, vm, site, point.scope);
    }
    return true;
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
        vm_read_text(vm, vm_read_field(vm, codelet, VM_CODELET_DESCRIPTION), description,
                     sizeof(description));
        if (!text_starts_with(description, "method entry point"))
            continue;
        size_t count = vm_read_some(vm, codelet, code, size < sizeof(code) ? size : sizeof(code));
        size_t start = hotspot_find_interpreter_prologue(code, count);
        vector_push(&cache->entries, (struct method_entry){{codelet, codelet + size},
                                                           codelet + (start < count ? start : size)});
    }
}

static bool describe_interrupted_stub(struct site_cache *cache, struct vm *vm, uint64_t pc, struct site *site)
{
    uint8_t code[LOOK_AHEAD] = {0};
    bool was_read = vm_read_some(vm, pc, code, sizeof(code));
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
        read_call(vm, pc, site);
        return vm->reads_left && !vm->has_exited;
    }
    bool was_read = interrupted ? describe_interrupted_method(cache, vm, pc, site)
                                : describe_calling_method(cache, vm, pc, site);
    /* It may have been freed while it was being read. */
    if (!blob_lasted(site->blob, vm, INT64_MAX))
        *site = (struct site){0};
    return was_read && site->scope_count;
}

struct site site_cache_find(struct site_cache *cache, struct vm *vm, uint64_t pc, bool interrupted)
{
    uint64_t key = pc << 1 | interrupted;
    const struct site *known = site_map_get(&cache->sites, key);
    if (known && blob_lasted(known->blob, vm, vm->time))
        return *known;
    struct site site = {.blob = blob_cache_find(&cache->blobs, vm, pc)};
    if (site.blob && describe(cache, vm, pc, interrupted, &site))
        *site_map_put(&cache->sites, key) = site;
    return site;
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
