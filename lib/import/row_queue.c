#include "lib/import/row_queue.h"

static void flush(struct row_queue *queue)
{
    struct stack_path paths[STACK_PATHS_MAX];
    vector_reserve(&queue->frames, 1);
    const frame_id *frames = queue->frames.items;
    for (size_t i = 0; i < queue->count; i++)
        paths[i] = (struct stack_path){queue->rows[i].root, frames + (i ? queue->ends[i - 1] : 0),
                                       frames + queue->ends[i]};
    stack_trie_push_paths(&queue->importer->profile->stacks, paths, queue->count);
    for (size_t i = 0; i < queue->count; i++)
        importer_add_row(queue->importer, paths[i].stack, queue->rows[i].labels, queue->rows[i].values);
    queue->count = queue->frames.count = 0;
}

void row_queue_add(struct row_queue *queue, struct queued_row row)
{
    queue->rows[queue->count] = row;
    queue->ends[queue->count] = queue->frames.count;
    if (++queue->count == STACK_PATHS_MAX)
        flush(queue);
}

void row_queue_finish(struct row_queue *queue)
{
    flush(queue);
    vector_deinit(&queue->frames);
}
