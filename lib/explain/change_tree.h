/*
 * Both profiles in one tree, in which each shift is a subtree:
 *
 *     all ─ unit ─ comm ─ calls... ─ self
 *     all ─ softirq ─ cpu ─ calls below the softirq's entry... ─ self
 *
 * Softirq work is cut loose from the task that it interrupted, so it adds up wherever it ran.
 * Private to lib/explain.
 */
#pragma once

#include "lib/explain/report.h"

/* The depth of the nodes for a process, or for a softirq on one CPU. Calls lie below. */
enum {
    OWNER_DEPTH = 2
};

/* The frame of the nodes that hold a function's own time. */
#define FRAME_SELF ((frame_id)0)

struct change_window {
    struct span span;
    int side; /* SIDES for a window that lies between the two. */
};

struct change_cell {
    stack_id node;
    uint32_t window;
    string_id comm, pid, context;
    double amount; /* CPU seconds, if the tree is timed. */
};

struct change_tree {
    struct profile tables; /* Only its strings, frames and stacks are used. */
    uint32_t *depths;
    VECTOR(struct change_cell) cells;
    VECTOR(struct change_window) windows; /* The earlier profile's first, and each profile's in order. */
    string_id softirq_key;                /* The file of the label frames that stand for softirqs. */

    bool timed;
    double extent[SIDES];  /* An amount over this is a level. */
    double quantum[SIDES]; /* The amount of one sample. */

    struct quality_part quality[SIDES]; /* Of all the windows that were asked for. */
    int64_t left_out[SIDES];            /* The time of those that lost too much to be in the tree. */
    double lost_share[SIDES];           /* Of the work in the rest. */
};

struct error *change_tree_init(struct change_tree *tree, const struct comparison *comparison);
void change_tree_deinit(struct change_tree *tree);

static inline size_t change_tree_size(const struct change_tree *tree)
{
    return tree->tables.stacks.nodes.count;
}

static inline double change_window_seconds(const struct change_window *window)
{
    return (double)(window->span.end - window->span.start) / 1e9;
}

/* Returns the ancestor of @node at @depth, or STACK_EMPTY if @node is above that. */
stack_id change_tree_ancestor(const struct change_tree *tree, stack_id node, uint32_t depth);

bool change_tree_is_softirq(const struct change_tree *tree, stack_id node);
const char *change_tree_name(const struct change_tree *tree, stack_id node);
