#include "daemon/broker/broker.h"

#include <errno.h>
#include <linux/capability.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"

#define ALLOWED_SAMPLE_FIELDS                                                                        \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | \
     PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |          \
     PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CGROUP)
#define SHORTEST_PERIOD (10 * MICROSECOND)
#define CAPABILITY(name) (UINT64_C(1) << (name))

struct broker_request {
    uint32_t wants_lua; /* Otherwise it wants @event. */
    struct perf_request event;
};

/* Unless it has a message, each of the program's descriptors follows. */
struct lua_answer {
    char message[256], remedy[256];
};

union one_fd {
    char bytes[CMSG_SPACE(sizeof(int))];
    struct cmsghdr header;
};

/* Copies what may vary into an empty struct, so that a field from a newer kernel is refused by default. */
bool broker_allows(const struct perf_request *request)
{
    const struct perf_event_attr *asked = &request->attributes;
    struct perf_event_attr allowed;
    memset(&allowed, 0, sizeof(allowed));
    allowed.size = sizeof(allowed);
    allowed.type = PERF_TYPE_SOFTWARE;
    allowed.config = asked->config == PERF_COUNT_SW_DUMMY ? PERF_COUNT_SW_DUMMY : PERF_COUNT_SW_CPU_CLOCK;
    allowed.sample_type = asked->sample_type & ALLOWED_SAMPLE_FIELDS;
    allowed.read_format = asked->read_format & (PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_LOST);
#define ALLOW(field) allowed.field = asked->field
    ALLOW(sample_period), ALLOW(sample_regs_user), ALLOW(sample_stack_user), ALLOW(sample_id_all);
    ALLOW(disabled), ALLOW(inherit), ALLOW(inherit_thread), ALLOW(exclude_hv), ALLOW(exclude_kernel);
    ALLOW(mmap), ALLOW(mmap2), ALLOW(comm), ALLOW(comm_exec), ALLOW(task);
    ALLOW(ksymbol), ALLOW(cgroup), ALLOW(watermark), ALLOW(wakeup_watermark), ALLOW(use_clockid);
    ALLOW(clockid), ALLOW(exclude_idle);
#undef ALLOW
    return memcmp((const void *)&allowed, (const void *)asked, sizeof(allowed)) == 0 &&
           (asked->config == PERF_COUNT_SW_DUMMY || asked->sample_period >= SHORTEST_PERIOD);
}

static bool send_message(int socket, const void *bytes, size_t size, int fd)
{
    union one_fd control = {
        .header = {.cmsg_len = CMSG_LEN(sizeof(fd)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(control.bytes + CMSG_LEN(0), &fd, sizeof(fd));
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = fd >= 0 ? &control : NULL,
                             .msg_controllen = fd >= 0 ? sizeof(control) : 0};
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == (ssize_t)size;
}

/* *@fd is -1 if none came. */
static bool receive_message(int socket, void *bytes, size_t size, int *fd)
{
    union one_fd control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(*fd))};
    ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC | MSG_TRUNC));
    *fd = -1;
    if (received > 0 && control.header.cmsg_type == SCM_RIGHTS &&
        control.header.cmsg_len == CMSG_LEN(sizeof(*fd)))
        memcpy(fd, control.bytes + CMSG_LEN(0), sizeof(*fd));
    return received == (ssize_t)size;
}

/* This also empties the inheritable and ambient sets, so that no helper program is handed any. */
static bool keep_capabilities(uint64_t kept)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};
    if (syscall(SYS_capget, &header, sets) != 0)
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(sets); i++) {
        sets[i].effective = sets[i].permitted &= (uint32_t)(kept >> 32 * i);
        sets[i].inheritable = 0;
    }
    /* Otherwise root would get them all back by running a program. */
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && syscall(SYS_capset, &header, sets) == 0;
}

/* The program is built in, and the request has no say in it. */
static void serve_lua(int socket)
{
    SCOPED(lua_program_close) struct lua_program program = LUA_PROGRAM_NONE;
    struct lua_answer answer = {0};
    struct error *error = lua_program_load(&program);
    if (error) {
        snprintf(answer.message, sizeof(answer.message), "%s", error->message);
        snprintf(answer.remedy, sizeof(answer.remedy), "%s", error->remedy ? error->remedy : "");
    }
    send_message(socket, &answer, sizeof(answer), -1);
    for (int i = 0; i < LUA_FD_COUNT && !error; i++)
        send_message(socket, &i, sizeof(i), program.fds[i]);
    error_destroy(error);
}

static _Noreturn void serve(int socket)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    prctl(PR_SET_NAME, "smolderd-broker");
    /* Its /proc/PID/mem then belongs to root, so the daemon cannot write to it. */
    if (prctl(PR_SET_DUMPABLE, 0) != 0 ||
        !keep_capabilities(CAPABILITY(CAP_SYS_ADMIN) | CAPABILITY(CAP_SYS_PTRACE)))
        _exit(EXIT_FAILURE);
    for (struct broker_request asked;;) {
        SCOPED_FD int cgroup_fd = -1;
        if (!receive_message(socket, &asked, sizeof(asked), &cgroup_fd))
            _exit(EXIT_SUCCESS);
        if (asked.wants_lua) {
            serve_lua(socket);
            continue;
        }
        struct perf_request request = asked.event;
        int result = request.cgroup_fd >= 0 && cgroup_fd < 0 ? -EMFILE : 0;
        request.cgroup_fd = cgroup_fd;
        if (!result)
            result = broker_allows(&request) ? perf_open((struct perf_opener){0}, &request) : -EOPNOTSUPP;
        SCOPED_FD int event = result;
        send_message(socket, &result, sizeof(result), event);
    }
}

static int ask(void *context, const struct perf_request *request)
{
    const struct broker *broker = context;
    int result, fd;
    struct broker_request asked = {.event = *request};
    if (!send_message(broker->fd, &asked, sizeof(asked), request->cgroup_fd) ||
        !receive_message(broker->fd, &result, sizeof(result), &fd))
        return -EPIPE;
    /* The kernel drops a descriptor that we have no room for. */
    return result < 0 ? result : fd >= 0 ? fd : -EMFILE;
}

static struct error *ask_for_lua(void *context, struct lua_program *program)
{
    const struct broker *broker = context;
    struct broker_request asked = {.wants_lua = true};
    struct lua_answer answer;
    int unused;
    if (!send_message(broker->fd, &asked, sizeof(asked), -1) ||
        !receive_message(broker->fd, &answer, sizeof(answer), &unused))
        return error_from_errno(EPIPE, "cannot have the Lua probe loaded");
    if (*answer.message)
        return error_remedy(error_create("%s", answer.message), "%s", answer.remedy);
    bool is_whole = true;
    for (size_t i = 0; i < LUA_FD_COUNT; i++)
        is_whole &=
            receive_message(broker->fd, &unused, sizeof(unused), &program->fds[i]) && program->fds[i] >= 0;
    return is_whole ? NULL : error_from_errno(EMFILE, "cannot take over the Lua probe");
}

struct error *broker_start(struct broker *broker)
{
    *broker = (struct broker){.fd = -1};
    if (!has_capability(CAP_SYS_ADMIN))
        return NULL;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_from_errno(errno, "cannot start the broker");
    SCOPED_FD int near_end = ends[0];
    SCOPED_FD int far_end = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_from_errno(errno, "cannot start the broker");
    if (pid == 0) {
        close(near_end);
        serve(far_end);
    }
    *broker = (struct broker){pid, take_fd(&near_end)};
    return keep_capabilities(~CAPABILITY(CAP_SYS_ADMIN))
               ? NULL
               : error_from_errno(errno, "cannot give up CAP_SYS_ADMIN");
}

void broker_stop(struct broker *broker)
{
    scope_close(&broker->fd);
    if (broker->pid)
        waitpid(broker->pid, NULL, 0);
    broker->pid = 0;
}

struct perf_opener broker_opener(struct broker *broker)
{
    return (struct perf_opener){broker->pid ? ask : NULL, broker, broker->pid ? ask_for_lua : NULL};
}
