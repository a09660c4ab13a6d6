/* The loader's side of bpf/thread_table.h, which tells a BPF program whether a thread is in the target. */
#pragma once

#include "lib/base/id_list.h"
#include "lib/source/bpf/programs/target_types.h"

struct bpf_link;
struct bpf_map;

struct bpf_target {
    struct id_list pids, tids; /* If both are empty, every thread in this pid namespace. */
    bool follow_children;
};

void bpf_target_deinit(struct bpf_target *target);

/* Before loading. Sizes the map chosen_ids, and returns the program's constant. */
struct target_rules bpf_target_prepare(const struct bpf_target *target, struct bpf_map *chosen_ids);

/* After attaching. Fills in chosen_ids, and then the table, by the program list_threads. */
struct error *bpf_target_list(const struct bpf_target *target, struct bpf_map *chosen_ids,
                              struct bpf_link *list_threads);

/* Runs an iterator over all threads. It calls @pause, unless that is NULL, after every few bytes of output.
 */
struct error *bpf_visit_threads(struct bpf_link *iterator, void (*pause)(void *context), void *context);
