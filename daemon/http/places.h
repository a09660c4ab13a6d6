/*
 * A socket has a fixed number of places for connections. No client may hold one by being slow: it has a
 * deadline to send its whole request and another to read the answer, and when all places are taken, a
 * newcomer gets that of the client that has dawdled longest. docs/daemon.md lists the limits.
 *
 * Ending a connection only shuts its socket down. The server notices, closes it, and then calls
 * places_leave(), so a descriptor here is never stale.
 */
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_PLACES = 64,
};

/* Times are monotonic. */
struct place {
    int fd;
    int64_t safe_until; /* From newcomers. */
    int64_t deadline;
};

/* Zeroed, all are free. */
struct places {
    pthread_mutex_t lock;
    struct place taken[MAX_PLACES];
    size_t count;
};

/*
 * For the one thread that accepts. It may wait up to a second, while later clients keep their order in the
 * kernel's queue. If every place is in honest use, it ends the newcomer.
 */
void places_enter(struct places *places, int fd);
void places_leave(struct places *places, int fd);

/* Who is waited for now: the client, the daemon, and the client again. */
void places_await_request(struct places *places, int fd);
void places_begin_work(struct places *places, int fd);
void places_begin_answer(struct places *places, int fd, size_t bytes);

/* Ends the connections that are past their deadline. Call it every few seconds. */
void places_expire(struct places *places);
