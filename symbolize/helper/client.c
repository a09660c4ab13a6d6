#include "symbolize/helper/client.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "symbolize/helper/server.h"

enum {
    MAX_VARIABLES = 8
};

/* The environment may hold secrets, so the helper gets only what it needs to start. */
static void choose_variables(char **chosen)
{
    size_t count = 0;
    for (char **variable = environ; variable && *variable && count < MAX_VARIABLES; variable++)
        if (text_starts_with(*variable, "LD_LIBRARY_PATH=") || text_starts_with(*variable, "ASAN_OPTIONS=") ||
            text_starts_with(*variable, "UBSAN_OPTIONS="))
            chosen[count++] = *variable;
    chosen[count] = NULL;
}

static bool spawn(pid_t *pid, int socket)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, HELPER_SOCKET_FD);
    for (int fd = 0; fd < HELPER_SOCKET_FD; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions, HELPER_SOCKET_FD + 1);

    /* In a session of its own, it outlives the Ctrl-C that ends a recording. */
    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGALRM);
    posix_spawnattr_setsigdefault(&attributes, &signals);

    char *variables[MAX_VARIABLES + 1];
    choose_variables(variables);
    int failure =
        posix_spawn(pid, helper_program(), &actions, &attributes, (char *[]){HELPER_NAME, NULL}, variables);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return !failure;
}

void helper_stop(struct helper *helper)
{
    if (!helper->pid)
        return;
    close(helper->socket);
    /* If someone else has reaped it, its pid may be another's. If we may not kill it, it ends by itself. */
    if (waitpid(helper->pid, NULL, WNOHANG) == 0 && kill(helper->pid, SIGKILL) == 0)
        while (waitpid(helper->pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    *helper = (struct helper){0};
}

static enum debug_problem start(struct helper *helper, struct message *greeting, int64_t deadline)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0)
        return DEBUG_HELPER_UNAVAILABLE;
    pid_t pid;
    bool is_running = spawn(&pid, sockets[1]);
    close(sockets[1]);
    if (!is_running) {
        close(sockets[0]);
        return DEBUG_HELPER_UNAVAILABLE;
    }
    *helper = (struct helper){pid, sockets[0]};
    enum channel_status status = channel_receive(helper->socket, greeting, false, deadline);
    return status == CHANNEL_TIMED_OUT ? DEBUG_HELPER_TIMED_OUT
           : status                    ? DEBUG_HELPER_UNAVAILABLE
                                       : DEBUG_FINE;
}

static enum channel_status send_split(const struct helper *helper, const struct message *request,
                                      struct debug_search *search, int64_t deadline)
{
    struct cursor fields = message_cursor(request);
    const char *path = cursor_string(&fields);
    SCOPED_FD int fd = debug_search_split(search, path, (unsigned)cursor_uleb128(&fields));
    return channel_send(helper->socket, &(struct message){.type = MESSAGE_OPEN_SPLIT, .fds = {fd, -1}},
                        deadline);
}

static enum debug_problem exchange(struct helper *helper, const struct message *request,
                                   struct message *reply, struct debug_search *search, int64_t deadline)
{
    enum channel_status status = channel_send(helper->socket, request, deadline);
    while (!status && !(status = channel_receive(helper->socket, reply, false, deadline)) &&
           reply->type == MESSAGE_OPEN_SPLIT)
        status =
            clock_monotonic() < deadline ? send_split(helper, reply, search, deadline) : CHANNEL_TIMED_OUT;
    if (status == CHANNEL_TIMED_OUT)
        return DEBUG_HELPER_TIMED_OUT;
    return status || reply->type != request->type ? DEBUG_HELPER_DIED : DEBUG_FINE;
}

enum debug_problem helper_call(struct helper *helper, const struct message *request, struct message *reply,
                               struct debug_search *search, int64_t deadline)
{
    enum debug_problem problem = DEBUG_FINE;
    /* The first death may have nothing to do with this request. */
    for (int attempt = 0; attempt < 2 && problem != DEBUG_HELPER_TIMED_OUT; attempt++) {
        problem = helper->pid ? DEBUG_FINE : start(helper, reply, deadline);
        if (!problem)
            problem = exchange(helper, request, reply, search, deadline);
        if (!problem)
            break;
        helper_stop(helper);
    }
    return problem;
}
