#include "symbolize/helper/channel.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"

struct header {
    uint32_t type, size;
};

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(MESSAGE_MAX_FDS * sizeof(int))];
};

void message_init(struct message *message, enum message_type type)
{
    *message = (struct message){.type = type, .fds = {-1, -1}};
    sink_init_memory(&message->body);
}

void message_deinit(struct message *message)
{
    sink_deinit(&message->body);
}

void message_close_fds(struct message *message)
{
    for (size_t i = 0; i < MESSAGE_MAX_FDS; i++)
        scope_close(&message->fds[i]);
}

void message_add_text(struct message *message, const char *text)
{
    sink_write(&message->body, text, text ? strnlen(text, MESSAGE_MAX_TEXT) : 0);
    sink_byte(&message->body, '\0');
}

enum channel_status channel_wait(int socket, short events, int64_t deadline)
{
    for (int64_t left; (left = deadline - clock_monotonic()) > 0;) {
        int ready = poll(&(struct pollfd){.fd = socket, .events = events}, 1,
                         left < 60 * SECOND ? (int)(left / MILLISECOND) + 1 : 60000);
        if (ready > 0)
            return CHANNEL_OK;
        if (ready < 0 && errno != EINTR)
            return CHANNEL_BROKEN;
    }
    return CHANNEL_TIMED_OUT;
}

/* Moves all of @part. Control data goes with the first bytes. */
static enum channel_status transfer(int socket, short direction, struct iovec part, union control *control,
                                    size_t control_size, int64_t deadline)
{
    while (part.iov_len) {
        struct msghdr packet = {.msg_iov = &part,
                                .msg_iovlen = 1,
                                .msg_control = control_size ? control : NULL,
                                .msg_controllen = control_size};
        ssize_t moved = direction == POLLOUT ? sendmsg(socket, &packet, MSG_DONTWAIT | MSG_NOSIGNAL)
                                             : recvmsg(socket, &packet, MSG_DONTWAIT);
        if (moved > 0) {
            part = (struct iovec){(char *)part.iov_base + moved, part.iov_len - (size_t)moved};
            control_size = 0;
            continue;
        }
        enum channel_status status =
            moved < 0 && errno == EAGAIN ? channel_wait(socket, direction, deadline) : CHANNEL_BROKEN;
        if (status)
            return status;
    }
    return CHANNEL_OK;
}

enum channel_status channel_send(int socket, const struct message *message, int64_t deadline)
{
    size_t fds_size = 0;
    for (size_t i = 0; i < MESSAGE_MAX_FDS && message->fds[i] >= 0; i++)
        fds_size += sizeof(int);
    union control control = {
        .header = {.cmsg_len = CMSG_LEN(fds_size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), message->fds, sizeof(message->fds));
    struct header header = {message->type, (uint32_t)message->body.length};
    enum channel_status status = transfer(socket, POLLOUT, (struct iovec){&header, sizeof(header)}, &control,
                                          fds_size ? CMSG_SPACE(fds_size) : 0, deadline);
    return status ? status
                  : transfer(socket, POLLOUT, (struct iovec){message->body.bytes, header.size}, NULL, 0,
                             deadline);
}

enum channel_status channel_receive(int socket, struct message *message, bool takes_fds, int64_t deadline)
{
    struct header header;
    union control control = {.bytes = {0}};
    message_close_fds(message);
    message->body.length = 0;
    enum channel_status status = transfer(socket, POLLIN, (struct iovec){&header, sizeof(header)}, &control,
                                          takes_fds ? sizeof(control) : 0, deadline);
    if (control.header.cmsg_type == SCM_RIGHTS)
        memcpy(message->fds, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
    if (status || header.size > MESSAGE_MAX_SIZE)
        return status ? status : CHANNEL_BROKEN;
    message->type = header.type;
    struct iovec body = {sink_reserve(&message->body, header.size), header.size};
    message->body.length = header.size;
    return transfer(socket, POLLIN, body, NULL, 0, deadline);
}
