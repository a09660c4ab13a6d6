#include "lib/unwind/runtime/hotspot/records.h"

#include "lib/unwind/runtime/hotspot/stream.h"

void records_init(struct records *records, struct vm *vm, const struct blob *blob)
{
    records->vm = vm;
    records->blob = blob;
    records->failed = false;
    records->pages_read = records->latest = 0;
}

static const uint8_t *find_page(struct records *records, uint64_t address)
{
    if (records->pages_read && records->addresses[records->latest] == address)
        return records->pages[records->latest];
    for (size_t i = 0; i < records->pages_read && i < RECORD_PAGES; i++)
        if (records->addresses[i] == address)
            return records->pages[records->latest = i];
    size_t oldest = records->pages_read % RECORD_PAGES;
    if (!target_memory_read(records->vm->memory, address, records->pages[oldest], RECORD_PAGE_BYTES))
        return NULL;
    records->pages_read++;
    records->addresses[oldest] = address;
    return records->pages[records->latest = oldest];
}

size_t records_read(struct records *records, uint64_t address, void *bytes, size_t size)
{
    size_t count = 0;
    while (count < size) {
        size_t offset = (address + count) % RECORD_PAGE_BYTES, left = RECORD_PAGE_BYTES - offset;
        const uint8_t *page = find_page(records, address + count - offset);
        if (!page)
            break;
        size_t part = size - count < left ? size - count : left;
        memcpy((uint8_t *)bytes + count, page + offset, part);
        count += part;
    }
    records->failed |= !count;
    return count;
}

const uint8_t *records_peek(struct records *records, uint64_t address, uint8_t *spare, size_t *size)
{
    size_t offset = address % RECORD_PAGE_BYTES;
    const uint8_t *page = offset + *size <= RECORD_PAGE_BYTES ? find_page(records, address - offset) : NULL;
    if (page)
        return page + offset;
    *size = records_read(records, address, spare, *size);
    return spare;
}

static int32_t point_field(struct records *records, uint64_t index, enum vm_item field)
{
    const uint64_t *items = records->vm->items;
    uint64_t address = records->blob->points.start + index * items[VM_POINT_BYTES] + items[field];
    uint8_t spare[sizeof(int32_t)] = {0};
    int32_t value;
    memcpy(&value, records_peek(records, address, spare, &(size_t){sizeof(value)}), sizeof(value));
    return value;
}

struct point records_find_point(struct records *records, uint64_t pc)
{
    const struct blob *blob = records->blob;
    uint64_t count = (blob->points.end - blob->points.start) / records->vm->items[VM_POINT_BYTES], low = 0;
    for (uint64_t high = count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (blob->code + (uint64_t)point_field(records, middle, VM_POINT_PC) < pc)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == count || records->failed)
        return (struct point){0};
    return (struct point){blob->code + (uint64_t)point_field(records, low, VM_POINT_PC),
                          (uint32_t)point_field(records, low, VM_POINT_SCOPE)};
}

/* Each scope starts with its caller's offset, its method and its bytecode. */
bool records_read_chain(struct records *records, uint32_t scope, struct chain *chain)
{
    unsigned version = records->vm->version;
    size_t first = MAX_SCOPES;
    while (scope) {
        uint8_t spare[15];
        size_t size = sizeof(spare);
        const uint8_t *bytes = records_peek(records, records->blob->scopes + scope, spare, &size);
        struct cursor stream = cursor_over(bytes, size);
        scope = stream_read(&stream, version);
        uint32_t method = stream_read(&stream, version);
        uint32_t index = stream_read(&stream, version);
        if (stream.failed || !first)
            return false;
        chain->links[--first] = (struct link){method, index, index};
    }
    chain->count = MAX_SCOPES - first;
    memmove(chain->links, chain->links + first, chain->count * sizeof(*chain->links));
    return true;
}

void chain_keep_shared(struct chain *chain, const struct chain *other)
{
    size_t count = 0;
    while (count < chain->count && count < other->count &&
           chain->links[count].method == other->links[count].method) {
        struct link *link = &chain->links[count];
        const struct link *theirs = &other->links[count++];
        if (theirs->first_index < link->first_index)
            link->first_index = theirs->first_index;
        if (theirs->last_index > link->last_index)
            link->last_index = theirs->last_index;
        if (link->first_index != link->last_index)
            break;
    }
    chain->count = count;
}
