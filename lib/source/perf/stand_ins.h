/*
 * A BPF program cannot be added to an event that a thread has inherited, and the kernel swaps
 * such events between parent and child. So a thread that needs one gets events of its own that
 * carry it, and their samples stand in for those of its other events.
 *
 * Zeroed, the set is empty.
 */
#pragma once

#include "lib/base/hash_map.h"
#include "lib/source/event.h"

struct stand_in_event {
    int fd;
    uint64_t id;
};

struct stand_in {
    VECTOR(struct stand_in_event) events; /* One for each CPU. */
    bool has_sampled;
    int failure; /* An errno, if it has no events. */
};

DEFINE_HASH_MAP(stand_in_map, struct stand_in)
DEFINE_HASH_MAP(stand_in_owner_map, pid_t)

struct stand_ins {
    struct stand_in_map threads;
    struct stand_in_owner_map owners; /* By the id of an event. */
};

/* Takes over @fd, a disabled event on @tid or a negative errno. After a failure the thread keeps none. */
void stand_ins_add(struct stand_ins *set, pid_t tid, int fd, int ring_fd, int program_fd);

enum stand_in_verdict {
    STAND_IN_UNRELATED,
    STAND_IN_KEEP,
    STAND_IN_DROP,
};

/* Give it every event, with the id of its sender. */
enum stand_in_verdict stand_ins_judge(struct stand_ins *set, const struct event *event, uint64_t sender);

void stand_ins_stop(const struct stand_ins *set);
void stand_ins_deinit(struct stand_ins *set);
