/* Finds the functions that allocate and free memory in an ELF file, by their symbols. */
#pragma once

#include <stdint.h>

#include "lib/base/vector.h"
#include "lib/source/bpf/programs/heap_types.h"

struct allocator_function {
    uint64_t offset; /* Of its probe, in the file. */
    enum heap_role role;
    uint64_t address; /* Of its first instruction. */
};

struct allocator {
    VECTOR(struct allocator_function) functions; /* Sorted by role. Empty if the file has no allocator. */
};

void allocator_init(struct allocator *allocator, int fd);
void allocator_deinit(struct allocator *allocator);
