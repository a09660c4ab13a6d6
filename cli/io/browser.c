#include "cli/io/browser.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"

#define PATIENCE SECOND
#define POLL_MICROSECONDS 10000

/* Under sudo, the desktop belongs to the user who typed the command, and browsers refuse to run as root. */
static bool become_desktop_user(void)
{
    const char *name = getenv("SUDO_USER");
    const struct passwd *user = geteuid() == 0 && name ? getpwnam(name) : NULL;
    return !user || (initgroups(user->pw_name, user->pw_gid) == 0 && setgid(user->pw_gid) == 0 &&
                     setuid(user->pw_uid) == 0 && setenv("HOME", user->pw_dir, 1) == 0);
}

static _Noreturn void run_browser(const char *program, const char *path)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; nothing >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    if (become_desktop_user())
        execlp(program, program, path, (char *)NULL);
    _exit(EXIT_FAILURE);
}

/* A launcher fails at once. One that is still running is the browser itself. */
static bool has_failed(pid_t child)
{
    int status = 0;
    for (int64_t deadline = clock_monotonic() + PATIENCE;
         waitpid(child, &status, WNOHANG) == 0 && clock_monotonic() < deadline;)
        usleep(POLL_MICROSECONDS);
    return status != 0;
}

struct error *browser_open(const char *path)
{
    const char *chosen = getenv("BROWSER");
    /* xdg-open understands the lists and %s patterns that $BROWSER may hold. */
    const char *program = chosen && *chosen && !strpbrk(chosen, ":% ") ? chosen : "xdg-open";
    SCOPED_FREE char *absolute = realpath(path, NULL);
    pid_t child = absolute ? fork() : -1;
    if (child == 0)
        run_browser(program, absolute);
    if (child > 0 && !has_failed(child))
        return NULL;
    return error_remedy(error_create("%s could not open %s", program, path),
                        "Set BROWSER, or copy the file to a machine that has one.");
}
