#include "lib/unwind/runtime/hotspot/blobs.h"

#include "lib/base/clock.h"
#include "lib/base/text.h"

/* Code that ran this lately may well have been running at a sample. */
#define LATELY (3 * SECOND)
#define COMPILED_NAME "nmethod"

enum {
    FREE_SEGMENT = 0xff,
    MAX_BLOB_BYTES = 64 << 20,
    MAX_FRAME_WORDS = 1 << 16,
    MAX_MAP_READS = 64,
};

static const struct {
    const char *name; /* Or a part of it. */
    enum blob_kind kind;
} kinds[] = {
    {"native nmethod", BLOB_NATIVE_WRAPPER},
    {"Interpreter", BLOB_INTERPRETER},
    {"I2C/C2I adapters", BLOB_ADAPTER},
    {"vtable chunks", BLOB_DISPATCH},
    {"InlineCacheBuffer", BLOB_DISPATCH},
    {"MethodHandles adapters", BLOB_DISPATCH},
    {"native signature handlers", BLOB_DISPATCH},
    {"flush_icache_stub", BLOB_DISPATCH},
    {"jni_fast_Get", BLOB_DISPATCH},
    {"unwind_exception", BLOB_DISPATCH},
    {"upcall_stub", BLOB_UPCALL},
};

bool blob_cache_load(struct blob_cache *cache, struct vm *vm)
{
    uint64_t array = vm_read_field(vm, 0, VM_CODE_HEAPS);
    uint64_t count = vm_read_field(vm, array, VM_ARRAY_LENGTH),
             items = vm_read_field(vm, array, VM_ARRAY_ITEMS);
    if (!count || count > ARRAY_LENGTH(cache->heaps))
        return false;
    for (size_t i = 0; i < count; i++) {
        uint64_t address = target_memory_word(vm->memory, items + i * sizeof(uint64_t));
        uint64_t memory = address + vm->items[VM_HEAP_MEMORY];
        struct code_heap heap = {
            {vm_read_field(vm, memory, VM_SPACE_START), vm_read_field(vm, memory, VM_SPACE_END)},
            vm_read_field(vm, address + vm->items[VM_HEAP_SEGMENT_MAP], VM_SPACE_START),
            (unsigned)vm_read_field(vm, address, VM_HEAP_SEGMENT_SHIFT),
        };
        if (heap.range.start >= heap.range.end || heap.segment_shift < 4 || heap.segment_shift > 12)
            return false;
        cache->heaps[i] = heap;
    }
    cache->heap_count = count;
    return true;
}

const struct code_heap *blob_cache_heap(const struct blob_cache *cache, uint64_t address)
{
    for (size_t i = 0; i < cache->heap_count; i++)
        if (range_has(cache->heaps[i].range, address))
            return &cache->heaps[i];
    return NULL;
}

/* Each segment's byte in the map says how far to go back, and is 0 where a block starts. */
static uint64_t find_block(const struct code_heap *heap, struct vm *vm, uint64_t address)
{
    uint8_t map[1024];
    uint64_t segment = (address - heap->range.start) >> heap->segment_shift;
    for (int reads = 0; reads < MAX_MAP_READS; reads++) {
        uint64_t first = segment < sizeof(map) ? 0 : segment + 1 - sizeof(map);
        if (!target_memory_read(vm->memory, heap->segment_map + first, map, segment + 1 - first))
            return 0;
        while (segment >= first) {
            uint8_t back = map[segment - first];
            if (!back)
                return heap->range.start + (segment << heap->segment_shift);
            if (back == FREE_SEGMENT || back > segment)
                return 0;
            segment -= back;
        }
    }
    return 0;
}

/* Returns false if the block is free. */
static bool read_header(struct vm *vm, uint64_t start, struct vm_object *header)
{
    size_t before = vm->items[VM_BLOCK_BYTES];
    vm_read_object(vm, start - before, before + vm->items[VM_NMETHOD_BYTES], header);
    if (header->size <= before || !vm_field(vm, header, VM_BLOCK_USED))
        return false;
    header->size -= before;
    memmove(header->bytes, header->bytes + before, header->size);
    return true;
}

/* No two compilations have the same id. */
static uint64_t identify(const struct vm *vm, const struct vm_object *header, enum blob_kind kind)
{
    uint64_t identity = hash_pair(vm_field(vm, header, VM_BLOB_NAME), vm_field(vm, header, VM_BLOB_SIZE));
    return kind == BLOB_COMPILED || kind == BLOB_NATIVE_WRAPPER
               ? hash_pair(identity, vm_field(vm, header, VM_NMETHOD_ID))
               : identity;
}

bool blob_lasted(struct blob *blob, struct vm *vm, int64_t time)
{
    if (blob->checked_at >= time)
        return true;
    if (blob->is_gone)
        return false;
    struct vm_object header;
    int64_t now = target_memory_now(vm->memory);
    if (read_header(vm, blob->range.start, &header) && identify(vm, &header, blob->kind) == blob->identity) {
        blob->checked_at = now;
        blob->ran_at = vm->time;
        return true;
    }
    if (vm->memory->has_exited)
        return vm->time - blob->checked_at < LATELY;
    blob->is_gone = true;
    return false;
}

static bool describe_method(const struct vm *vm, const struct vm_object *header, struct blob *blob)
{
    uint64_t start = blob->range.start, points = vm_field(vm, header, VM_NMETHOD_POINTS);
    blob->method = vm_field(vm, header, VM_NMETHOD_METHOD);
    blob->stubs = start + vm_field(vm, header, VM_NMETHOD_STUBS);
    blob->original_pc_offset = (uint32_t)vm_field(vm, header, VM_NMETHOD_ORIGINAL_PC);
    blob->verified_entry = vm_field(vm, header, VM_NMETHOD_VERIFIED_ENTRY);
    blob->scopes = vm_field(vm, header, VM_NMETHOD_SCOPES);
    if (vm->version < 25) {
        blob->points =
            (struct address_range){start + points, start + vm_field(vm, header, VM_NMETHOD_DEPENDENCIES)};
        blob->metadata =
            (struct address_range){start + vm_field(vm, header, VM_NMETHOD_METADATA), blob->scopes};
    } else {
        uint64_t fixed = vm_field(vm, header, VM_NMETHOD_IMMUTABLE_DATA);
        uint64_t changing = vm_field(vm, header, VM_BLOB_MUTABLE_DATA);
        blob->verified_entry += blob->code;
        blob->scopes += fixed;
        blob->points = (struct address_range){fixed + points, blob->scopes};
        blob->metadata = (struct address_range){changing + vm_field(vm, header, VM_BLOB_RELOCATION_SIZE),
                                                changing + vm_field(vm, header, VM_BLOB_MUTABLE_SIZE)};
    }
    if (blob->kind == BLOB_NATIVE_WRAPPER) {
        blob->points.end = blob->points.start;
        blob->stubs = blob->range.end;
    }
    return blob->method && range_has(blob->range, blob->verified_entry) &&
           blob->points.end - blob->points.start < MAX_BLOB_BYTES;
}

static bool is_plain_text(const char *text)
{
    for (const char *next = text; *next; next++)
        if (*next < ' ' || *next > '~')
            return false;
    return *text;
}

static bool read_blob(struct blob_cache *cache, struct vm *vm, uint64_t address, struct blob *blob)
{
    const struct code_heap *heap = blob_cache_heap(cache, address);
    uint64_t block = heap ? find_block(heap, vm, address) : 0, start = block + vm->items[VM_BLOCK_BYTES];
    int64_t now = target_memory_now(vm->memory);
    struct vm_object header;
    if (!block || !read_header(vm, start, &header))
        return false;
    char name[80] = COMPILED_NAME;
    uint64_t name_address = vm_field(vm, &header, VM_BLOB_NAME);
    if (!name_address || name_address != cache->compiled_name)
        target_memory_text(vm->memory, name_address, name, sizeof(name));
    if (text_equals(name, COMPILED_NAME))
        cache->compiled_name = name_address;
    uint64_t size = vm_field(vm, &header, VM_BLOB_SIZE), words = vm_field(vm, &header, VM_BLOB_FRAME_WORDS);
    *blob = (struct blob){
        .checked_at = now,
        .first_seen = now,
        .kind = text_equals(name, COMPILED_NAME) ? BLOB_COMPILED : BLOB_STUB,
        .frame_bytes = words < MAX_FRAME_WORDS ? (uint32_t)(words * sizeof(uint64_t)) : 0,
        .code = vm_field(vm, &header, VM_BLOB_CODE) + (vm->version < 25 ? 0 : start),
        .range = {start, start + size},
    };
    /* It is -1 where the frame never counts as complete. */
    int16_t complete = (int16_t)vm_field(vm, &header, VM_BLOB_FRAME_COMPLETE);
    blob->frame_complete = blob->code + (complete > 0 ? (uint64_t)complete : 0);
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++)
        if (strstr(name, kinds[i].name))
            blob->kind = kinds[i].kind;
    blob->identity = identify(vm, &header, blob->kind);
    if (size > MAX_BLOB_BYTES || !range_has(blob->range, address) || blob->code < start ||
        blob->code > address || !is_plain_text(name))
        return false;
    if (blob->kind == BLOB_COMPILED || blob->kind == BLOB_NATIVE_WRAPPER)
        return describe_method(vm, &header, blob);
    blob->name = arena_copy(&cache->arena, name, strlen(name));
    return true;
}

/* The position of the first blob that ends above @address. */
static size_t position_of(const struct blob_cache *cache, uint64_t address)
{
    size_t low = 0, high = cache->blobs.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (cache->blobs.items[middle]->range.end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void insert(struct blob_cache *cache, struct blob *blob)
{
    size_t count = cache->blobs.count, first = position_of(cache, blob->range.start), last = first;
    for (; last < count && cache->blobs.items[last]->range.start < blob->range.end; last++) {
        struct blob *old = cache->blobs.items[last];
        old->is_gone = true;
        if (blob->first_seen - old->checked_at < LATELY)
            blob->known_since = blob->first_seen;
    }
    vector_reserve(&cache->blobs, count + 1);
    struct blob **items = cache->blobs.items;
    memmove(items + first + 1, items + last, (count - last) * sizeof(*items));
    items[first] = blob;
    cache->blobs.count = count - (last - first) + 1;
}

struct blob *blob_cache_find(struct blob_cache *cache, struct vm *vm, uint64_t address)
{
    size_t at = position_of(cache, address);
    struct blob *blob = at < cache->blobs.count ? cache->blobs.items[at] : NULL, found;
    if (blob && range_has(blob->range, address) && blob_lasted(blob, vm, vm->time))
        return address >= blob->code ? blob : NULL;
    if (!read_blob(cache, vm, address, &found))
        return NULL;
    blob = arena_allocate(&cache->arena, sizeof(*blob));
    *blob = found;
    insert(cache, blob);
    return blob;
}

size_t blob_cache_memory(const struct blob_cache *cache)
{
    return cache->arena.size + cache->blobs.capacity * sizeof(*cache->blobs.items);
}

void blob_cache_clear(struct blob_cache *cache)
{
    vector_deinit(&cache->blobs);
    arena_deinit(&cache->arena);
}
