/* Copies of records, in blocks, on their way from the rings to their handlers. Zeroed, it holds none. */
#pragma once

#include <stdbool.h>

#include "lib/source/source.h"

enum {
    HELD_BLOCK_BYTES = 256 << 10
};

struct held_block;

struct held_records {
    struct held_block *first, *last, *spare;
    size_t bytes; /* Of the blocks in the list. */
};

/* Takes the record that @source has ready, unless that needs a new block and @budget has been reached. */
bool held_records_take(struct held_records *held, struct source *source, size_t budget);

/* Returns the oldest block, or NULL. Give it back once it has been emitted. */
struct held_block *held_records_pop(struct held_records *held);
void held_records_give_back(struct held_records *held, struct held_block *block);

/* Calls each record's handler. Returns the time of the last. */
int64_t held_block_emit(const struct held_block *block);

void held_records_deinit(struct held_records *held);
