/* What a thread waits for. The scheduler says so of one that could run, and kernel frames of the others. */
#pragma once

#include "lib/profile/profile.h"
#include "lib/source/bpf/programs/wait_types.h"
#include "lib/source/event.h"

enum wait_reason {
    REASON_NONE, /* It is no wait. */
    REASON_LOCK,
    REASON_SOCKET,
    REASON_PIPE,
    REASON_POLL,
    REASON_TIMER,
    REASON_CHILD,
    REASON_IO,
    REASON_MEMORY,
    REASON_CPU,
    REASON_THROTTLED,
    REASON_OTHER,

    /* These are not settled. */
    REASON_ASLEEP,          /* Its frames will tell. */
    REASON_UNINTERRUPTIBLE, /* The same. */
    REASON_IN_FILE_CALL,    /* It is I/O if it is uninterruptible. */
};

/* Gives @sample its labels `state` and `reason`. */
void wait_reason_label(struct sample *sample, enum wait_state state, bool is_throttled);

/* Returns what each frame of @profile says, as an enum wait_reason. The caller frees it. */
uint8_t *wait_reason_of_frames(const struct profile *profile);

/* What a stack says, given what its @callers and its innermost @frame do. */
enum wait_reason wait_reason_enter(enum wait_reason callers, enum wait_reason frame);

enum wait_reason wait_reason_settle(enum wait_reason of_sample, enum wait_reason of_stack);

/* Of one that is settled. It is "" for REASON_NONE. */
const char *wait_reason_name(enum wait_reason reason);
