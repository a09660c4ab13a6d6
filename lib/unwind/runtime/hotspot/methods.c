#include "lib/unwind/runtime/hotspot/methods.h"

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/unwind/runtime/hotspot/stream.h"

#define SETTLING_TIME (3 * SECOND)

enum {
    MAX_SYMBOL = 1024,
    MAX_LINE_TABLE = 8192,
    HAS_LINE_TABLE = 1,
};

/*
 * Under -XX:-UsePerfData there is no count, and a JVM's first samples come before it has been read. Then only
 * the reuse of a method that is in the cache is noticed.
 */
static void check_unloading(struct method_cache *cache, struct vm *vm)
{
    int64_t now = target_memory_now(vm->memory);
    uint64_t unloaded = 0;
    bool is_counted =
        cache->counter && target_memory_read(vm->memory, cache->counter, &unloaded, sizeof(unloaded));
    if (vm->memory->has_exited)
        return;
    if (!is_counted || unloaded != cache->unloaded) {
        cache->epoch++;
        if (is_counted && cache->checked_at)
            cache->quiet_since = now;
    }
    cache->is_counted = is_counted;
    cache->unloaded = unloaded;
    cache->checked_at = now;
}

/* @text has room for MAX_SYMBOL bytes. */
static bool read_symbol(struct vm *vm, uint64_t address, char *text)
{
    struct vm_object symbol;
    vm_read_object(vm, address, 160, &symbol);
    uint64_t length = vm_field(vm, &symbol, VM_SYMBOL_LENGTH), start = vm->items[VM_SYMBOL_TEXT];
    if (!length || length >= MAX_SYMBOL)
        return false;
    if (start + length <= symbol.size)
        memcpy(text, symbol.bytes + start, length);
    else if (!target_memory_read(vm->memory, address + start, text, length))
        return false;
    text[length] = '\0';
    for (size_t i = 0; i < length; i++)
        if ((uint8_t)text[i] < ' ' || text[i] == ';')
            return false;
    return true;
}

static bool read_constant(struct vm *vm, uint64_t address, const struct vm_object *pool, uint64_t index,
                          char *text)
{
    uint64_t slot = address + vm->items[VM_POOL_BYTES] + index * sizeof(uint64_t);
    return index && index < vm_field(vm, pool, VM_POOL_LENGTH) &&
           read_symbol(vm, target_memory_word(vm->memory, slot), text);
}

/* A hidden class, such as a lambda's, has its address after its name. That would differ in each run. */
static void tidy_class_name(char *name)
{
    char *suffix = strrchr(name, '+');
    if (suffix && text_starts_with(suffix, "+0x"))
        *suffix = '\0';
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
}

static const struct java_class *find_class(struct method_cache *cache, struct vm *vm, uint64_t address,
                                           const struct vm_object *pool)
{
    struct java_class class = {.address = vm_field(vm, pool, VM_POOL_CLASS), .epoch = cache->epoch};
    struct java_class *known = java_class_map_get(&cache->classes, address);
    if (known && known->address == class.address && known->epoch == class.epoch)
        return known;
    char name[MAX_SYMBOL], file[MAX_SYMBOL];
    if (!read_symbol(vm, vm_read_field(vm, class.address, VM_CLASS_NAME), name))
        return NULL;
    tidy_class_name(name);
    if (!read_constant(vm, address, pool, vm_field(vm, pool, VM_POOL_SOURCE_FILE), file))
        *file = '\0';
    bool is_same = known && text_equals(known->name, name) && text_equals(known->file, file);
    class.name = is_same ? known->name : arena_copy(&cache->arena, name, strlen(name));
    class.file = is_same ? known->file : arena_copy(&cache->arena, file, strlen(file));
    class.loader = vm_read_field(vm, class.address, VM_CLASS_LOADER);
    known = java_class_map_put(&cache->classes, address);
    *known = class;
    return known;
}

/* The table follows the bytecode. */
static void read_lines(struct method_cache *cache, struct vm *vm, const struct vm_object *body,
                       struct method *method)
{
    uint64_t size = vm_field(vm, body, VM_BODY_WORDS) * sizeof(uint64_t);
    uint64_t used = vm->items[VM_BODY_BYTES] + method->bytecode_size;
    if (!(vm_field(vm, body, VM_BODY_FLAGS) & HAS_LINE_TABLE) || size <= used)
        return;
    uint8_t bytes[MAX_LINE_TABLE];
    size = target_memory_read_some(vm->memory, method->bytecode + method->bytecode_size, bytes,
                                   size - used < sizeof(bytes) ? size - used : sizeof(bytes));
    method->lines_size = (uint32_t)stream_line_table_size(cursor_over(bytes, size), vm->version);
    method->lines = (const uint8_t *)arena_copy(&cache->arena, bytes, method->lines_size);
}

/* Brings @method, which is zeroed or was read from @address before, up to date. */
static bool read_method(struct method_cache *cache, struct vm *vm, uint64_t address, struct method *method)
{
    struct vm_object body, pool;
    uint64_t body_address = vm_read_field(vm, address, VM_METHOD_BODY);
    if (!vm_read_object(vm, body_address, vm->items[VM_BODY_BYTES], &body))
        return false;
    uint64_t pool_address = vm_field(vm, &body, VM_BODY_POOL), name_index = vm_field(vm, &body, VM_BODY_NAME);
    if (!vm_read_object(vm, pool_address, vm->items[VM_POOL_BYTES], &pool))
        return false;
    const struct java_class *class = find_class(cache, vm, pool_address, &pool);
    if (!class)
        return false;
    uint64_t size = vm_field(vm, &body, VM_BODY_CODE_SIZE);
    uint64_t parts[] = {body_address, pool_address, name_index, size, class->loader, (uintptr_t) class->name};
    uint64_t identity = hash_bytes(parts, sizeof(parts));
    if (method->name && method->identity == identity && method->epoch == cache->epoch)
        return true;

    char name[2 * MAX_SYMBOL], *own_name = stpcpy(stpcpy(name, class->name), ".");
    if (!read_constant(vm, pool_address, &pool, name_index, own_name) || strpbrk(own_name, "./["))
        return false;
    if (method->name && method->identity == identity && text_equals(method->name, name))
        return true;
    /* The count may have moved since it was last read, if the collector was kept waiting. */
    if (cache->counter)
        check_unloading(cache, vm);
    *method = (struct method){
        .name = arena_copy(&cache->arena, name, strlen(name)),
        .file = class->file,
        .bytecode = body_address + vm->items[VM_BODY_BYTES],
        .bytecode_size = (uint32_t)size,
        .identity = identity,
        .known_since = method->name && !cache->counter ? target_memory_now(vm->memory) : cache->quiet_since,
    };
    read_lines(cache, vm, &body, method);
    return true;
}

const struct method *method_cache_find(struct method_cache *cache, struct vm *vm, uint64_t address,
                                       int64_t since)
{
    if (vm->time > cache->checked_at)
        check_unloading(cache, vm);
    if (cache->may_hold_unloaded && vm->time >= cache->quiet_since && !vm->memory->has_exited) {
        cache->may_hold_unloaded = false;
        cache->epoch++;
    }
    struct method *known = method_map_get(&cache->methods, address);
    bool is_current =
        known && known->epoch == cache->epoch && (known->checked_at >= since || vm->memory->has_exited);
    if (!is_current) {
        struct method method = known ? *known : (struct method){0};
        uint64_t epoch = cache->epoch;
        int64_t now = target_memory_now(vm->memory);
        bool was_read = read_method(cache, vm, address, &method);
        cache->may_hold_unloaded |= vm->time < cache->quiet_since;
        if (!was_read)
            return NULL;
        method.epoch = epoch;
        method.checked_at = now;
        known = method_map_put(&cache->methods, address);
        *known = method;
    }
    /* Nothing can be checked any more, and the JVM was using this memory again only just now. */
    if (vm->memory->has_exited && known->known_since && vm->time - known->known_since < SETTLING_TIME)
        return NULL;
    return vm->time >= known->known_since ? known : NULL;
}

bool method_cache_is_quiet(struct method_cache *cache, struct vm *vm, int64_t time)
{
    if (vm->time > cache->checked_at)
        check_unloading(cache, vm);
    return cache->is_counted && cache->quiet_since < time;
}

uint32_t method_line(const struct method *method, const struct vm *vm, uint32_t bytecode_index)
{
    return stream_find_line(cursor_over(method->lines, method->lines_size), vm->version, bytecode_index);
}

size_t method_cache_memory(const struct method_cache *cache)
{
    return cache->arena.size + cache->methods.size * sizeof(*cache->methods.entries) +
           cache->classes.size * sizeof(*cache->classes.entries);
}

void method_cache_clear(struct method_cache *cache)
{
    method_map_deinit(&cache->methods);
    java_class_map_deinit(&cache->classes);
    arena_deinit(&cache->arena);
}
