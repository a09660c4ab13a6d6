/* The target, for a source that picks threads in the kernel. The rest is checked here, sample by sample. */
#pragma once

#include "lib/collect/kind.h"
#include "lib/source/bpf/target.h"

struct bpf_scope {
    struct bpf_target target; /* The owner deinitializes it. */
    const struct id_list *cpus;
    bool before_exec; /* The command's process is still a copy of Smolder. */
};

void bpf_scope_init(struct bpf_scope *scope, const struct kind_setting *setting);

/* Give it each of the perf source's events. */
void bpf_scope_observe(struct bpf_scope *scope, const struct event *event);

bool bpf_scope_holds(const struct bpf_scope *scope, const struct event *sample);

void bpf_scope_note_full_table(uint64_t lost_threads, struct profile *profile);
