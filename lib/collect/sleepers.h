/*
 * Turns looks at threads' states into samples of a stream. It remembers the stack of each waiting thread,
 * from one window to the next, so a thread that has not run costs neither a copy nor a walk.
 */
#pragma once

#include "lib/base/hash_map.h"
#include "lib/collect/collector.h"
#include "lib/source/bpf/programs/states_types.h"

struct sleeper {
    uint64_t cgroup;
    pid_t pid;
    int cpu;
    stack_id stack;
    uint32_t row;           /* One more than that of its last sample, if the open window has it. */
    uint32_t seen_at;       /* This and the next count looks. */
    uint32_t copy_again_at; /* If another copy may give a better stack. Otherwise 0. */
    uint8_t tries;
    uint8_t state, is_throttled; /* Of @row. */
    bool is_ignored;
};

/* A place where a thread has blocked lately. */
struct wait_site {
    stack_id stack;
    uint32_t seen_at;
};

DEFINE_HASH_MAP(sleeper_map, struct sleeper)
DEFINE_HASH_MAP(wait_site_map, struct wait_site)

/* What the source is asked to do about a thread. */
struct sleeper_requests {
    void (*copy_again)(void *context, pid_t tid);
    void (*forget)(void *context, pid_t tid);
    void *context;
};

/* Set the first four, zero the rest, and call sleepers_start(). It must stay in place. */
struct sleepers {
    struct stream *stream;
    const struct id_list *cpus; /* Those that count. Empty for all. */
    int64_t period;
    struct sleeper_requests requests;

    struct sleeper_map threads;
    struct wait_site_map sites;
    uint32_t look;
    bool is_thinned; /* Some threads have stood for others. The owner resets it. */
};

void sleepers_start(struct sleepers *sleepers);
void sleepers_deinit(struct sleepers *sleepers);

void sleepers_add_copy(struct sleepers *sleepers, struct event *sample, const struct states_detail *detail);
void sleepers_add_roll(struct sleepers *sleepers, const struct thread_state *threads,
                       const struct states_detail *detail);
