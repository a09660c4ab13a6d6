/* The loader's side of bpf/thread_table.h, which tells a BPF program whether a thread is in the target. */
#pragma once

#include <stdint.h>

#include "lib/base/id_list.h"
#include "lib/source/bpf/programs/target_types.h"

struct bpf_target {
    struct id_list pids, tids; /* If both are empty, every thread in this pid namespace. */
    bool follow_children;
};

void bpf_target_deinit(struct bpf_target *target);

/* Before loading: the program's constant, and how many entries the map chosen_ids needs. */
struct target_rules bpf_target_rules(const struct bpf_target *target);
uint32_t bpf_target_size(const struct bpf_target *target);

/* After attaching. Fills in chosen_ids, and then the table, by the link of the program list_threads. */
struct error *bpf_target_list(const struct bpf_target *target, int chosen_ids_fd, int list_threads_fd);

/* Runs an iterator's link over all threads. It calls any @pause after every few bytes of output. */
struct error *bpf_visit_threads(int link_fd, void (*pause)(void *context), void *context);
