/*
 * The merge puts the records of all sources in one order of time, because a process may exec on one CPU
 * and be sampled on another.
 *
 * The thread that owns it is the loader. Its handlers read /proc, files and other processes' memory, any of
 * which can be slow. So the merge has a draining thread, which does nothing but empty rings that start to
 * fill. The records are held for the loader within a budget. Beyond that, the rings overflow and count it.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/source/source.h"

struct merge;

struct error *merge_create(struct merge **merge);

/* Starts the draining thread. It only copies, so it soon takes the highest priority that it may. */
struct error *merge_start(struct merge *merge);

/* Remove the sources first. Records that are still held are dropped. */
void merge_destroy(struct merge *merge);

/* @source must stay in place until it is removed. Its handler may still get held records after that. */
void merge_add(struct merge *merge, struct source *source);
void merge_remove(struct merge *merge, struct source *source);

/* Emits up to now and removes @source, whose handler is then never called again. */
void merge_retire(struct merge *merge, struct source *source);

/* Becomes readable when records are held. */
int merge_fd(const struct merge *merge);

/* Gives every record up to now to its handler. No handler may call it. */
void merge_emit(struct merge *merge);

/* Likewise, up to @horizon. Whatever led up to an earlier record is sure to be in its own ring by then. */
void merge_emit_until(struct merge *merge, int64_t horizon);

/*
 * For handlers: whether this round of emitting has taken seconds. The loader is then falling behind, and
 * would read processes ever longer after their samples, so it had better skip the rest.
 */
bool merge_is_swamped(const struct merge *merge);
