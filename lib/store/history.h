/*
 * History is a folder of append-only .smol files called segments. docs/history.md explains it.
 * Its streams (stream.h) share one set of limits.
 *
 * One thread of one process writes, through a struct history, which holds the folder's lock.
 * Readers need only the folder's path: any number of threads and processes may read at any
 * time, and they see a window as soon as history_append() has returned.
 */
#pragma once

#include "lib/store/history_size.h"
#include "lib/store/smol.h"

#define HISTORY_DEFAULT_DIRECTORY "/var/lib/smolder"

struct history;

/*
 * Creates @directory if need be, locks it, and tidies up after a crash.
 * Fails with the code EBUSY if another writer has it.
 */
struct error *history_open(const char *directory, struct history_limits limits, struct history **history);

/* Finishes the open segment and unlocks. @history may be NULL. */
void history_close(struct history *history);

/* When the stream's last window from before history_open() ended, or 0. */
int64_t history_past_end(const struct history *history, enum history_stream stream);

void history_set_limits(struct history *history, struct history_limits limits);

/*
 * Condenses and stores a symbolized @window, which has one span anywhere in time, in its kind's stream.
 * A failure, such as a full disk, leaves nothing of it behind: try again, or go on with the next.
 * If the folder or its lock has been deleted or replaced, it is first made and locked again.
 */
struct error *history_append(struct history *history, const struct profile *window);

/* False while the folder could not be made or locked again. */
bool history_has_folder(const struct history *history);

/*
 * Expires what is past the limits, and compacts at most one segment of each stream. Call it after appending,
 * also if that failed. It is cheap when there is nothing to do. After a failure, go on as usual.
 */
struct error *history_maintain(struct history *history, int64_t now);

/* Returns the next thing to log about damaged or vanished files, or NULL. The caller destroys it. */
struct error *history_take_warning(struct history *history);

/*
 * Adds the selected windows to @profile, whose spans then say what was covered: none, if nothing was.
 * Do not set a view's range as well. A segment that is damaged or unreadable becomes a quality note.
 * A stream that was never written is empty.
 */
struct error *history_read(const char *directory, const struct smol_selection *selection,
                           struct profile *profile);

struct history_mark history_mark(const struct history *history, enum history_stream stream);

/* As history_read(), without the windows that were appended after @mark. */
struct error *history_read_to_mark(const char *directory, struct history_mark mark,
                                   const struct smol_selection *selection, struct profile *profile);

/* Reads little more than the last block of each segment, so it does not find all damage. */
struct error *history_survey_stream(const char *directory, enum history_stream stream,
                                    struct history_survey *survey);

/* The survey of CPU time, with the bytes, growth and damage of every stream. */
struct error *history_survey(const char *directory, struct history_survey *survey);
void history_survey_deinit(struct history_survey *survey);
