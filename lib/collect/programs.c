#include "lib/collect/programs.h"

#include "lib/source/bpf/capture.h"
#include "lib/source/bpf/state_source.h"
#include "lib/source/bpf/wait_source.h"
#include "lib/unwind/runtime/registry.h"

const struct bpf_loader *program_by_id(uint32_t id)
{
    static const struct bpf_loader *const own[] = {
        &capture_loader,
        &capture_ring_loader,
#if HAVE_BPF
        &wait_loader,
        &state_loader,
#endif
    };
    if (id < ARRAY_LENGTH(own))
        return own[id];
    const struct reader *reader = runtime_registry_reader(id - ARRAY_LENGTH(own));
    return reader ? &reader->loader : NULL;
}

uint32_t program_id(const struct bpf_loader *loader)
{
    uint32_t id = 0;
    while (program_by_id(id) && program_by_id(id) != loader)
        id++;
    return id;
}
