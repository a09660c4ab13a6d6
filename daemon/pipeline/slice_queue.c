#include "daemon/pipeline/slice_queue.h"

#include "daemon/threads.h"

bool slice_queue_add(struct slice_queue *queue, struct slice slice)
{
    SCOPED_LOCK(&queue->lock);
    if (queue->count == SLICE_QUEUE_LENGTH || queue->bytes >= SLICE_QUEUE_BYTES)
        return false;
    queue->slices[(queue->first + queue->count++) % SLICE_QUEUE_LENGTH] = slice;
    queue->bytes += window_bytes(slice.window);
    pthread_cond_signal(&queue->changed);
    return true;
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
    queue->bytes -= window_bytes(slice->window);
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
