/*
 * A launched command is forked first and held back, so that events can be opened on it
 * before its first instruction.
 */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "lib/base/error.h"

struct launch {
    pid_t pid; /* 0 if there is no command, or once it has been reaped. */
    int control_fd;
    const char *program;
    int exit_status; /* As a shell would give it. */
};

/* The command will run with @signal_mask. */
struct error *launch_prepare(struct launch *launch, const char *const *command, const sigset_t *signal_mask);

/* Lets the command run. Fails, with the exit status set, if it cannot be executed. */
struct error *launch_release(struct launch *launch);

/* It is not reaped yet, so that its CPU time can still be read. */
bool launch_has_exited(struct launch *launch);

/* Asks a command that is still running to end. */
void launch_terminate(struct launch *launch);

/* Waits a few seconds for it to do so, and reaps it. Returns false if it is still running. */
bool launch_wait(struct launch *launch);

/* A command that was never released does not run. */
void launch_deinit(struct launch *launch);
