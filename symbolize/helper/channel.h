/*
 * The messages between a symbolizer and its helper, over a stream socket. Each request gets one
 * reply of its own type. The helper parses other users' files, so its messages are not trusted.
 */
#pragma once

#include "lib/base/cursor.h"
#include "lib/base/sink.h"

#define HELPER_NAME "smolder-symbols"

enum {
    HELPER_SOCKET_FD = 3,
    MESSAGE_MAX_FDS = 2,
    MESSAGE_MAX_SIZE = 32 << 20,
    MESSAGE_MAX_TEXT = 16 << 10 /* Longer names and paths are cut. */
};

enum message_type {
    /* From the helper, once it has given up its privileges. */
    MESSAGE_READY,
    /*
     * Request: the module's serial and some addresses, 8 bytes each, with the DWARF and dwz files.
     * Reply: for each address a count of frames and each one's name, file and line. Then the problem.
     */
    MESSAGE_LOOK_UP,
    /* Request and reply: names. */
    MESSAGE_DEMANGLE,
    /* From the helper during a lookup. Request: a .dwo file's path, and how many to skip. Reply: a file. */
    MESSAGE_OPEN_SPLIT,
    /* Request: the serials that are still of use. The helper lets go of the files of all others. */
    MESSAGE_KEEP_ONLY,
};

struct message {
    uint32_t type;
    struct sink body;
    int fds[MESSAGE_MAX_FDS]; /* -1 after the last. A received message owns them. */
};

enum channel_status {
    CHANNEL_OK,
    CHANNEL_BROKEN,
    CHANNEL_TIMED_OUT,
};

void message_init(struct message *message, enum message_type type);
void message_deinit(struct message *message);
void message_close_fds(struct message *message);

/* Adds @text, which may be NULL, and a NUL. */
void message_add_text(struct message *message, const char *text);

static inline struct cursor message_cursor(const struct message *message)
{
    return cursor_over(message->body.bytes, message->body.length);
}

/* @deadline is on the monotonic clock. */
enum channel_status channel_wait(int socket, short events, int64_t deadline);
enum channel_status channel_send(int socket, const struct message *message, int64_t deadline);

/* Replaces the content of @message. Files that were sent are dropped unless @takes_fds. */
enum channel_status channel_receive(int socket, struct message *message, bool takes_fds, int64_t deadline);
