#include "lib/source/held_records.h"

#include "lib/base/memory.h"
#include "lib/base/scope.h"

struct held_record {
    struct record_handler handler;
    size_t size;
    uint64_t words[];
};

struct held_block {
    struct held_block *next;
    size_t size, used;
    int64_t last_time;
    uint64_t words[];
};

static size_t room_for(size_t size)
{
    return sizeof(struct held_record) + (size + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t);
}

static void add_block(struct held_records *held, size_t room)
{
    size_t size = room > HELD_BLOCK_BYTES ? room : HELD_BLOCK_BYTES;
    struct held_block *block = held->spare && held->spare->size >= size ? TAKE(held->spare) : NULL;
    if (!block) {
        block = memory_resize(NULL, 1, sizeof(*block) + size);
        block->size = size;
    }
    block->next = NULL;
    block->used = 0;
    *(held->last ? &held->last->next : &held->first) = block;
    held->last = block;
    held->bytes += block->size;
}

bool held_records_take(struct held_records *held, struct source *source, size_t budget)
{
    size_t room = room_for(source->next_size);
    if (!held->last || held->last->size - held->last->used < room) {
        if (held->bytes >= budget)
            return false;
        add_block(held, room);
    }
    struct held_block *block = held->last;
    struct held_record *record = (void *)(block->words + block->used / sizeof(uint64_t));
    block->last_time = source->next_time;
    record->handler = source->handler;
    record->size = source->take(source, record->words);
    block->used += room_for(record->size);
    return true;
}

struct held_block *held_records_pop(struct held_records *held)
{
    struct held_block *block = held->first;
    if (!block)
        return NULL;
    held->first = block->next;
    held->last = held->first ? held->last : NULL;
    held->bytes -= block->size;
    return block;
}

/* The larger is kept, or each deep stack would fault in fresh pages. */
void held_records_give_back(struct held_records *held, struct held_block *block)
{
    if (held->spare && held->spare->size >= block->size) {
        free(block);
        return;
    }
    free(held->spare);
    held->spare = block;
}

int64_t held_block_emit(const struct held_block *block)
{
    for (size_t at = 0; at < block->used;) {
        const struct held_record *record = (const void *)(block->words + at / sizeof(uint64_t));
        record->handler.read(record->handler.context, record->words, record->size);
        at += room_for(record->size);
    }
    return block->last_time;
}

void held_records_deinit(struct held_records *held)
{
    for (struct held_block *block; (block = held_records_pop(held));)
        free(block);
    free(TAKE(held->spare));
}
