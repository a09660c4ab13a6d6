/*
 * A stack trie gives each distinct call stack a small id. Stacks that share
 * callers share nodes, and a parent's id is always below its children's.
 *
 * One thread owns a trie. Ids stay valid until it is deinitialized.
 */
#pragma once

#include "lib/base/hash_index.h"
#include "lib/base/vector.h"

typedef uint32_t stack_id;
typedef uint32_t frame_id;

/* The stack with no frames, at the root of every other. */
#define STACK_EMPTY ((stack_id)0)

struct stack_node {
    stack_id parent;
    frame_id frame;
};

struct stack_trie {
    VECTOR(struct stack_node) nodes;
    struct hash_index index;
};

void stack_trie_init(struct stack_trie *trie);
void stack_trie_deinit(struct stack_trie *trie);

/* Returns the stack made of @caller plus one call to @frame, adding it if new. */
stack_id stack_trie_push(struct stack_trie *trie, stack_id caller, frame_id frame);

/* Adds each stack's value to all its callers', in place. @values has one item for each node. */
void stack_trie_accumulate(const struct stack_trie *trie, double *values);

/* In a large trie each step waits for memory. Walking several stacks side by side overlaps the waits. */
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
