/*
 * Reaches files as another process sees them, inside its container. A path leads first to a handle,
 * which opens nothing, so that it can be checked with fstat: a FIFO would block, and a device act.
 * Each function returns a file descriptor, or -1. Any of them may block on a stalled file system.
 */
#pragma once

#include <sys/types.h>

int root_file_open_root(pid_t tid);

/* Returns a handle. Links inside the root cannot lead out of it. */
int root_file_find(int root_fd, const char *path);

/* Opens the file behind @handle for reading. */
int root_file_reopen(int handle);

/* The reverse. */
int root_file_handle_of(int fd);
