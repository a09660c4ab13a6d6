/*
 * An interpreter's frames come in runs: those for which C called its loop once. A splice puts each run in
 * the place of the native frame that ran it, and folds away the interpreter's own C between that and its
 * caller. What the innermost run has called stays, wherever it has a name.
 *
 * Give the native frames their roles first, as interpreter_code.h does. Then list the interpreted frames
 * from the innermost, end each run, and apply. A zeroed splice is empty, and one can serve many walks.
 */
#pragma once

#include "lib/unwind/walk.h"

/* The first frame from @position on that has ROLE_LOOP, or else the count of frames. */
size_t walk_next_loop(const struct walk *walk, size_t position);
size_t walk_count_loops(const struct walk *walk);

struct spliced_run {
    size_t end;             /* In the splice's frames. */
    uint64_t stack_address; /* Or 0. */
    size_t host;            /* The position of its native frame, once that is found. */
};

struct splice {
    VECTOR(struct user_frame) frames, natives;
    VECTOR(struct spliced_run) runs;
};

void splice_deinit(struct splice *splice);
size_t splice_bytes(const struct splice *splice);

static inline void splice_begin(struct splice *splice)
{
    splice->frames.count = splice->runs.count = 0;
}

/* @frame is the caller of the one before. */
static inline void splice_add(struct splice *splice, struct user_frame frame)
{
    vector_push(&splice->frames, frame);
}

/*
 * @stack_address is that of anything which the run's loop keeps on the C stack, and shows its native frame
 * exactly. With 0, runs are paired in order with the frames that have ROLE_LOOP. A run may be empty.
 */
void splice_end_run(struct splice *splice, uint64_t stack_address);

/*
 * Ends the last run, if that is open. Returns false, and leaves the walk as it was, if the stacks disagree.
 * Where the native stack fell short of the root, the runs that are left over go beyond its end.
 *
 * @cut is STACK_COMPLETE, or else the reason why outer frames are missing from the list. The stack then
 * stops at the last that is there, and that becomes its @end.
 */
bool splice_apply(struct splice *splice, struct walk *walk, enum stack_end *end, enum stack_end cut);
