#include "daemon/pipeline/slice_queue.h"

#include "daemon/pipeline/heap_profile.h"
#include "daemon/threads.h"
#include "lib/profile/quality.h"

static struct slice *newest(struct slice_queue *queue)
{
    return &queue->slices[(queue->first + queue->count - 1) % SLICE_QUEUE_LENGTH];
}

static size_t slice_bytes(const struct slice *slice)
{
    size_t bytes = 0;
    for (size_t i = 0; i < MAX_KINDS && slice->windows[i]; i++)
        bytes += window_bytes(slice->windows[i]);
    return bytes;
}

void slice_destroy_windows(struct slice *slice)
{
    for (size_t i = 0; i < MAX_KINDS; i++)
        window_destroy(TAKE(slice->windows[i]));
}

static void push(struct slice_queue *queue, struct slice slice)
{
    queue->count++;
    *newest(queue) = slice;
    queue->bytes += slice_bytes(&slice);
    pthread_cond_signal(&queue->changed);
}

/* Neighbours share one record, so that no stall of the writer is too long. */
static void write_off(struct slice_queue *queue, struct slice slice)
{
    if (!newest(queue)->write_off)
        push(queue, (struct slice){
                        .write_off = profile_create(), .started_at = slice.started_at, .ends_window = true});
    struct profile *record = newest(queue)->write_off;
    profile_write_off(record, window_header(slice.windows[0]),
                      "windows were sealed faster than they could be saved",
                      "Check the disk under --state-dir, or lower the rate with -F.");
    record->spans.items[0] = profile_extent(record);
    record->spans.count = 1;
    newest(queue)->sealed_at = slice.sealed_at;
    newest(queue)->bookmark = slice.bookmark;
    slice_destroy_windows(&slice);
}

void slice_queue_add(struct slice_queue *queue, struct slice slice)
{
    SCOPED_LOCK(&queue->lock);
    /* The last place is kept for a write-off. */
    if (queue->count < SLICE_QUEUE_LENGTH - 1 && queue->bytes < SLICE_QUEUE_BYTES)
        push(queue, slice);
    else
        write_off(queue, slice);
}

bool slice_queue_take(struct slice_queue *queue, struct slice *slice)
{
    SCOPED_LOCK(&queue->lock);
    while (!queue->count && !queue->closed)
        pthread_cond_wait(&queue->changed, &queue->lock);
    if (!queue->count)
        return false;
    *slice = queue->slices[queue->first];
    queue->first = (queue->first + 1) % SLICE_QUEUE_LENGTH;
    queue->count--;
    queue->bytes -= slice_bytes(slice);
    return true;
}

bool slice_queue_wait(struct slice_queue *queue, int64_t deadline)
{
    SCOPED_LOCK(&queue->lock);
    while (!queue->count && !queue->closed)
        if (!condition_wait_until(&queue->changed, &queue->lock, deadline))
            return false;
    return true;
}

size_t slice_queue_count(struct slice_queue *queue)
{
    SCOPED_LOCK(&queue->lock);
    return queue->count;
}

void slice_queue_close(struct slice_queue *queue)
{
    SCOPED_LOCK(&queue->lock);
    queue->closed = true;
    pthread_cond_signal(&queue->changed);
}
