/* In a large trie each step waits for memory. Walking several stacks side by side overlaps the waits. */
#pragma once

#include "lib/profile/stack_trie.h"

enum {
    STACK_PATHS_MAX = 32
};

/* A stack, and the calls still to be added to it, outermost first. */
struct stack_path {
    stack_id stack;
    const frame_id *next, *end;
};

/* Pushes all the frames of up to STACK_PATHS_MAX paths. Ids come out as if each had been pushed in turn. */
void stack_trie_push_paths(struct stack_trie *trie, struct stack_path *paths, size_t count);
