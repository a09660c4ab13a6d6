/* The BPF programs that one process may have another load. Both are the same build, so an id says it all. */
#pragma once

#include "lib/source/bpf/loader.h"

/* Returns NULL if there is no such program. */
const struct bpf_loader *program_by_id(uint32_t id);

/* Returns an id that no program has, if @loader is not among them. */
uint32_t program_id(const struct bpf_loader *loader);
