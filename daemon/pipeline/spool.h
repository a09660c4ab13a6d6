/*
 * The spool is a folder of numbered .smol files, one for each window that history has refused. It lies
 * beside the socket, which is usually in memory, so it has room when the disk has none and outlives the
 * daemon. Whoever has bound the socket owns it. It exists only while it holds something.
 */
#pragma once

#include "daemon/pipeline/unsaved_window.h"
#include "lib/base/id_list.h"

#define SPOOL_SUFFIX ".unsaved"

/* In rising order. */
struct error *spool_list(const char *spool, struct id_list *numbers);

/* Gives the file's own bytes, once they have proved to hold a window. */
struct error *spool_read(const char *spool, int number, struct unsaved_window *packed);

/* Replaces any window with that number, in one step. */
struct error *spool_write(const char *spool, int number, const struct unsaved_window *packed);

void spool_remove(const char *spool, int number);
