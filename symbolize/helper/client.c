#include "symbolize/helper/client.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/base/deadline.h"
#include "lib/base/hash.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "symbolize/handle.h"
#include "symbolize/helper/server.h"
#include "symbolize/split_search.h"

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

/* Returns 0 or an errno. */
static int spawn(pid_t *pid, int socket)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, HELPER_SOCKET_FD);
    for (int fd = 0; fd < HELPER_SOCKET_FD; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);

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
    return failure;
}

static void reap(void *pid)
{
    while (waitpid(*(pid_t *)pid, NULL, 0) < 0 && errno == EINTR)
        continue;
}

void helper_stop(struct helper *helper)
{
    if (!helper->pid)
        return;
    close(helper->socket);
    /* If someone else has reaped it, its pid may be another's. If we may not kill it, it ends by itself. */
    if (waitpid(helper->pid, NULL, WNOHANG) == 0 && kill(helper->pid, SIGKILL) == 0) {
        /* It cannot die while it waits for a file server. */
        pid_t *pid = memory_allocate(1, sizeof(*pid));
        *pid = helper->pid;
        if (deadline_call(deadline_process(*pid), DEADLINE_PATIENT, reap, free, pid))
            free(pid);
    }
    *helper = (struct helper){0};
}

struct launch {
    struct helper helper;
    int error;
};

static void run_launch(void *context)
{
    struct launch *launch = context;
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0) {
        launch->error = errno;
        return;
    }
    pid_t pid;
    launch->error = spawn(&pid, sockets[1]);
    close(sockets[1]);
    if (launch->error)
        close(sockets[0]);
    else
        launch->helper = (struct helper){pid, sockets[0]};
}

static void discard_launch(void *context)
{
    struct launch *launch = context;
    /* It ends when it finds its socket closed. */
    if (launch->helper.pid) {
        close(launch->helper.socket);
        reap(&launch->helper.pid);
    }
    free(launch);
}

static enum debug_problem start(struct helper *helper, struct message *greeting, int64_t deadline)
{
    /* The child closes its copies of our files, and one of them may be in a call that is stuck. */
    struct launch *launch = memory_allocate(1, sizeof(*launch));
    if (!deadline_call(hash_pair('h', 0), DEADLINE_PATIENT, run_launch, discard_launch, launch))
        return DEBUG_HELPER_BLOCKED;
    *helper = launch->helper;
    int error = launch->error;
    free(launch);
    if (error)
        return error == EMFILE || error == ENFILE ? DEBUG_NO_DESCRIPTORS : DEBUG_HELPER_UNAVAILABLE;
    enum channel_status status = channel_receive(helper->socket, greeting, false, deadline);
    return status == CHANNEL_TIMED_OUT ? DEBUG_HELPER_TIMED_OUT
           : status                    ? DEBUG_HELPER_UNAVAILABLE
                                       : DEBUG_FINE;
}

static enum debug_problem problem_of(enum channel_status status)
{
    return status == CHANNEL_TIMED_OUT ? DEBUG_HELPER_TIMED_OUT : status ? DEBUG_HELPER_DIED : DEBUG_FINE;
}

struct split_search {
    struct debug_search *search;
    char *path;
    unsigned skipped;
    int fd;
};

static void run_split_search(void *context)
{
    struct split_search *split = context;
    split->fd = split_search_open(split->search, split->path, split->skipped);
}

static void discard_split_search(void *context)
{
    struct split_search *split = context;
    handle_close(split->fd);
    debug_search_destroy(split->search);
    free(split->path);
    free(split);
}

static enum debug_problem send_split(const struct helper *helper, const struct message *request,
                                     struct debug_search *search, int64_t deadline)
{
    struct cursor fields = message_cursor(request);
    struct split_search *split = memory_allocate(1, sizeof(*split));
    *split = (struct split_search){
        .search = debug_search_copy(search), .path = string_copy(cursor_string(&fields)), .fd = -1};
    split->skipped = (unsigned)cursor_uleb128(&fields);
    bool is_done =
        deadline_call(hash_pair('s', 0), DEADLINE_PATIENT, run_split_search, discard_split_search, split);
    struct message reply = {.type = MESSAGE_OPEN_SPLIT, .fds = {is_done ? split->fd : -1, -1}};
    if (reply.fds[0] < 0 && !search->problem)
        search->problem = is_done ? split->search->problem : DEBUG_SEARCH_STALLED;
    enum channel_status status = channel_send(helper->socket, &reply, deadline);
    if (is_done)
        discard_split_search(split);
    return problem_of(status);
}

/* Opens the files of @request, or says why not. Close them even then. */
static enum debug_problem open_files(const struct message *request, int *fds)
{
    enum debug_problem problem = DEBUG_FINE;
    for (size_t i = 0; i < MESSAGE_MAX_FDS; i++) {
        bool is_wanted = request->fds[i] >= 0 && !problem;
        fds[i] = is_wanted ? handle_open(request->fds[i]) : -1;
        if (is_wanted && fds[i] < 0)
            problem = debug_problem_from_errno(errno);
    }
    return problem;
}

static void close_files(const int *fds)
{
    for (size_t i = 0; i < MESSAGE_MAX_FDS; i++)
        handle_close(fds[i]);
}

/* A slow helper is either busy or waiting for a file system. Opening its files again tells which. */
static enum debug_problem receive(const struct helper *helper, const struct message *request,
                                  struct message *reply, int64_t deadline)
{
    for (int64_t check; (check = clock_monotonic() + DEADLINE_PATIENT) < deadline &&
                        channel_wait(helper->socket, POLLIN, check) == CHANNEL_TIMED_OUT;) {
        int fds[MESSAGE_MAX_FDS];
        enum debug_problem problem = open_files(request, fds);
        close_files(fds);
        if (problem == DEBUG_STALLED)
            return problem;
    }
    return problem_of(channel_receive(helper->socket, reply, false, deadline));
}

/* Stops the helper if it fails. A file that cannot be opened is not its failure. */
static enum debug_problem exchange(struct helper *helper, const struct message *request,
                                   struct message *reply, struct debug_search *search, int64_t deadline)
{
    struct message opened = *request;
    enum debug_problem unopened = open_files(request, opened.fds);
    enum debug_problem problem =
        unopened ? unopened : problem_of(channel_send(helper->socket, &opened, deadline));
    close_files(opened.fds);
    if (unopened)
        return unopened;
    while (!problem && !(problem = receive(helper, request, reply, deadline)) && search &&
           reply->type == MESSAGE_OPEN_SPLIT)
        problem = clock_monotonic() < deadline ? send_split(helper, reply, search, deadline)
                                               : DEBUG_HELPER_TIMED_OUT;
    if (!problem && reply->type != request->type)
        problem = DEBUG_HELPER_DIED;
    if (problem)
        helper_stop(helper);
    return problem;
}

void helper_keep_only(struct helper *helper, const struct message *request, int64_t deadline)
{
    SCOPED(message_deinit) struct message reply;
    message_init(&reply, MESSAGE_KEEP_ONLY);
    if (helper->pid)
        exchange(helper, request, &reply, NULL, deadline);
}

enum debug_problem helper_call(struct helper *helper, const struct message *request, struct message *reply,
                               struct debug_search *search, int64_t deadline)
{
    enum debug_problem problem = DEBUG_FINE;
    /* The first death may have nothing to do with this request. */
    for (int attempt = 0; attempt < 2; attempt++) {
        problem = helper->pid ? DEBUG_FINE : start(helper, reply, deadline);
        if (problem)
            helper_stop(helper);
        else
            problem = exchange(helper, request, reply, search, deadline);
        if (problem != DEBUG_HELPER_DIED && problem != DEBUG_HELPER_UNAVAILABLE)
            break;
    }
    return problem;
}
