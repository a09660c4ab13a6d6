/* The part of a thread's stack that was copied with a sample. Walkers read nothing else of it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct stack_copy {
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
};

static inline bool stack_copy_read(const struct stack_copy *stack, uint64_t address, uint64_t *value)
{
    if (stack->size < sizeof(*value) || address - stack->address > stack->size - sizeof(*value))
        return false;
    memcpy(value, stack->bytes + (address - stack->address), sizeof(*value));
    return true;
}

enum step_result {
    STEP_DONE,
    STEP_ROOT,
    STEP_OUTSIDE_COPY,
    STEP_FAILED,
};
