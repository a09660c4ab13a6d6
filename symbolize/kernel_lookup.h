/*
 * Asks the kernel which function holds an address, through a BPF program that prints it. That takes
 * microseconds, where printing all of kallsyms is a third of a short recording's cost. It needs
 * privilege and Linux 5.13.
 */
#pragma once

#include "symbolize/kallsyms.h"

struct kernel_lookup;

/* Returns NULL if the kernel cannot be asked. */
struct kernel_lookup *kernel_lookup_create(void);
void kernel_lookup_destroy(struct kernel_lookup *lookup);

/* Returns false unless kallsyms would give the same place. Its strings last until the next call. */
bool kernel_lookup_find(struct kernel_lookup *lookup, uint64_t address, struct kernel_place *place);
