/* Keeps the work that requests cause within bounds. docs/daemon.md lists them. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_COSTLY_REQUESTS = 32,
    MAX_WORKING_REQUESTS = 2,
    MAX_QUERY_BYTES = 96 << 20,
    MAX_BODY_BYTES = 128 << 20,
    MAX_UNSENT_BYTES = 128 << 20,
};

/* What one request holds. Zeroed, nothing. */
struct ticket {
    bool admitted, working;
    size_t unsent_bytes;
};

/* A zeroed one is idle. */
struct admission {
    pthread_mutex_t lock;
    pthread_cond_t freed;
    unsigned admitted, working;
    size_t unsent_bytes; /* In answers that clients have not read yet. */
    bool closed;
};

/* Never waits. Returns false if too many costly requests are open. */
bool admission_enter(struct admission *admission, struct ticket *ticket);

/* Waits for a turn to use much CPU and memory. Returns false at @deadline, or once closed. */
bool admission_begin_work(struct admission *admission, struct ticket *ticket, int64_t deadline);

/* Ends the turn, if it had one, and counts the answer that it left to be sent. */
void admission_end_work(struct admission *admission, struct ticket *ticket, size_t answer_bytes);

void admission_leave(struct admission *admission, struct ticket *ticket);
void admission_close(struct admission *admission);
