/*
 * A slice is what the collector seals: the samples since the last one. Usually that is a whole window,
 * but a request for the present cuts the window in two, and the writer joins the parts again.
 *
 * Slices pass from the collector thread to the writer thread through this queue. It is bounded, and
 * adding to it never waits: a slice that finds no room leaves only its time and a count of the loss.
 */
#pragma once

#include <pthread.h>

#include "daemon/pipeline/bookmark.h"
#include "lib/collect/kind.h"

struct slice {
    struct window *windows[MAX_KINDS]; /* One for each of the sampler's kinds. Time on the CPU is first. */
    struct profile *write_off;         /* In place of the first. The other streams get a gap. */
    int64_t started_at, sealed_at;     /* Monotonic. */
    struct bookmark bookmark;
    bool ends_window;
};

void slice_destroy_windows(struct slice *slice);

enum {
    SLICE_QUEUE_LENGTH = 64,
    SLICE_QUEUE_BYTES = 64 << 20,
};

/* A zeroed queue is empty. */
struct slice_queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct slice slices[SLICE_QUEUE_LENGTH];
    size_t first, count, bytes;
    bool closed;
};

/* Takes over the slice's windows. */
void slice_queue_add(struct slice_queue *queue, struct slice slice);

/* Waits for a slice. Returns false once the queue is closed and empty. */
bool slice_queue_take(struct slice_queue *queue, struct slice *slice);

/* Returns false if slice_queue_take() would still wait at @deadline, which is monotonic. */
bool slice_queue_wait(struct slice_queue *queue, int64_t deadline);

size_t slice_queue_count(struct slice_queue *queue);
void slice_queue_close(struct slice_queue *queue);
