/*
 * Between uses, a file is kept by a handle: an O_PATH descriptor. That stops its inode number from being
 * reused, as an open file would, but closing a copy of it never waits for a file server.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Which file it is, and which state of it. All zero for no file. */
struct file_version {
    uint64_t device, inode, size;
    int64_t modified_at, changed_at;
};

/* These two go by what the kernel already knows, and ask no server. @fd may be -1. */
struct file_version file_version_of(int fd);
bool file_is_deleted(int fd);

bool file_version_equals(struct file_version left, struct file_version right);

/* Returns a new handle to the file of @fd, or -1. Without /proc, it is a mere copy of @fd. */
int handle_create(int fd);
void handle_close(int handle);

/* These may block. They turn @fd, which may be -1, into a handle and back, and keep its number. */
void handle_park(int fd);
bool handle_wake(int fd);

/* Opens the file for reading, with a deadline. Returns -1 with errno set. Close it with handle_close(). */
int handle_open(int handle);
