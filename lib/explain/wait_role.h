/*
 * Most threads wait most of the time, and nearly all of that is rest: they have nothing to do. The kernel's
 * reason does not tell rest from being held up, but the names on the stack often do.
 *
 * Private to lib/explain.
 */
#pragma once

#include "lib/profile/profile.h"

enum wait_role {
    ROLE_UNCLEAR,     /* Only its place in the program can tell. */
    ROLE_REST,        /* It waits for work. */
    ROLE_CALL,        /* It waits for another program's answer. */
    ROLE_LOCK,        /* It waits for a lock that another thread holds. */
    ROLE_INTERPRETER, /* The same, but the lock is only a turn to run. */
    ROLE_DISK,
    ROLE_MEMORY,
    ROLE_STOPPED,
};

struct wait_meaning {
    enum wait_role role;
    const char *object; /* What it waits for, in words: "a lock". */
    bool is_specific;   /* The object is one thing, wherever it is waited for. */
    stack_id caller;    /* The part of the stack that ends in the call to name. */
    bool is_for_room;   /* It has something to write, so it cannot be at rest. */
};

/* @own_caller is what profile_own_callers() gives for @stack. */
struct wait_meaning wait_interpret(const struct profile *profile, stack_id stack, stack_id own_caller,
                                   const char *reason, const char *state);

/* Whether @function hands a request to another program. */
bool function_sends(const char *function);

/* Whether @stack lies within the handling of a request, by the names of its callers. */
bool stack_serves(const struct profile *profile, stack_id stack);

/* Whether @function could be the loop of a server, by its name. */
bool function_may_serve(const char *function);
