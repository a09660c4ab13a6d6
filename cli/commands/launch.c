#include "cli/commands/launch.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"

#define PATIENCE (5 * SECOND)

enum {
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNALLED = 128
};

static _Noreturn void run_child(int control_fd, const char *const *command, const sigset_t *signal_mask)
{
    char go;
    if (TEMP_FAILURE_RETRY(read(control_fd, &go, 1)) != 1)
        _exit(EXIT_FAILURE);
    sigprocmask(SIG_SETMASK, signal_mask, NULL);
    execvp(command[0], (char *const *)command);
    int code = errno;
    send(control_fd, &code, sizeof(code), MSG_NOSIGNAL);
    _exit(code == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE);
}

struct error *launch_prepare(struct launch *launch, const char *const *command, const sigset_t *signal_mask)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return error_from_errno(errno, "cannot start %s", command[0]);
    SCOPED_FD int ours = sockets[0];
    SCOPED_FD int theirs = sockets[1];
    /* If it were ignored, as some supervisors leave it, the exit status would be thrown away. */
    signal(SIGCHLD, SIG_DFL);
    pid_t pid = fork();
    if (pid < 0)
        return error_from_errno(errno, "cannot start %s", command[0]);
    if (pid == 0) {
        scope_close(&ours);
        run_child(theirs, command, signal_mask);
    }
    *launch = (struct launch){.pid = pid, .control_fd = take_fd(&ours), .program = command[0]};
    return NULL;
}

static bool wait_for_exit(struct launch *launch, int options)
{
    siginfo_t end = {0};
    if (!launch->pid || TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)launch->pid, &end, WEXITED | options)) != 0 ||
        !end.si_pid)
        return !launch->pid;
    launch->exit_status = end.si_status + (end.si_code == CLD_EXITED ? 0 : EXIT_SIGNALLED);
    if (!(options & WNOWAIT))
        launch->pid = 0;
    return true;
}

struct error *launch_release(struct launch *launch)
{
    SCOPED_FD int control_fd = take_fd(&launch->control_fd);
    int code;
    send(control_fd, "", 1, MSG_NOSIGNAL);
    if (TEMP_FAILURE_RETRY(read(control_fd, &code, sizeof(code))) != sizeof(code))
        return NULL;
    wait_for_exit(launch, 0);
    return error_remedy(error_from_errno(code, "cannot run %s", launch->program), "%s",
                        code == ENOENT ? "Check its name, or give its full path."
                                       : "Check that it is a program, and that you may execute it.");
}

bool launch_has_exited(struct launch *launch)
{
    return wait_for_exit(launch, WNOHANG | WNOWAIT);
}

void launch_terminate(struct launch *launch)
{
    if (!launch_has_exited(launch))
        kill(launch->pid, SIGTERM);
}

bool launch_wait(struct launch *launch)
{
    for (int64_t deadline = clock_monotonic() + PATIENCE; !wait_for_exit(launch, WNOHANG);) {
        if (clock_monotonic() > deadline)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = 5 * MILLISECOND}, NULL);
    }
    return true;
}

void launch_deinit(struct launch *launch)
{
    if (launch->pid && launch->control_fd >= 0) {
        scope_close(&launch->control_fd);
        wait_for_exit(launch, 0);
    }
}
