#include "lib/profile/stack_trie.h"

void stack_trie_init(struct stack_trie *trie)
{
    *trie = (struct stack_trie){0};
    vector_resize(&trie->nodes, 1);
}

void stack_trie_deinit(struct stack_trie *trie)
{
    vector_deinit(&trie->nodes);
    hash_index_deinit(&trie->index);
}

stack_id stack_trie_push(struct stack_trie *trie, stack_id caller, frame_id frame)
{
    /*
     * A new stack adds a run of nodes, each right after its parent. Such a node is found by its place
     * and stays out of the index, which then needs one entry for each stack, not for each frame.
     */
    stack_id next = caller + 1;
    if (next == trie->nodes.count) {
        vector_push(&trie->nodes, (struct stack_node){caller, frame});
        return next;
    }
    if (trie->nodes.items[next].parent == caller && trie->nodes.items[next].frame == frame)
        return next;

    struct hash_probe probe = hash_index_probe(&trie->index, hash_integer((uint64_t)caller << 32 | frame));
    for (stack_id id; hash_probe_next(&probe, &id);)
        if (trie->nodes.items[id].parent == caller && trie->nodes.items[id].frame == frame)
            return id;
    stack_id id = (stack_id)trie->nodes.count;
    vector_push(&trie->nodes, (struct stack_node){caller, frame});
    hash_index_insert(&trie->index, &probe, id);
    return id;
}

void stack_trie_accumulate(const struct stack_trie *trie, double *values)
{
    for (size_t id = trie->nodes.count - 1; id > STACK_EMPTY; id--)
        values[trie->nodes.items[id].parent] += values[id];
}
