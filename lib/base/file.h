/* Whole reads and writes, which go on after signals and short counts. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Returns 0 or an errno. */
int file_write_all(int fd, const void *bytes, size_t size);

/* Reads exactly @size bytes at @offset. */
bool file_read_at(int fd, void *bytes, size_t size, uint64_t offset);

/*
 * Reads a file of at most @limit bytes, which may be in /proc, and adds a NUL. Returns NULL
 * and sets errno on failure. @length may be NULL. The caller frees the result.
 */
char *file_read_all(const char *path, size_t limit, size_t *length);

/* The same for what is left of @fd. */
char *file_read_rest(int fd, size_t limit, size_t *length);

/* Reads the number in a file such as a sysctl, or returns @fallback. */
long long file_read_number(const char *path, long long fallback);
