/*
 * Scope guards release a variable when it leaves scope, so that early returns leak nothing.
 *
 *     SCOPED_FREE char *path = string_format(...);
 *     SCOPED(profile_deinit) struct profile profile;
 */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SCOPED(release) __attribute__((cleanup(release)))
#define SCOPED_FREE SCOPED(scope_free)
#define SCOPED_FD SCOPED(scope_close)
#define SCOPED_FILE SCOPED(scope_close_file)
#define SCOPED_DIR SCOPED(scope_close_directory)

/* Moves a pointer out of its guard. */
#define TAKE(pointer)                       \
    ({                                      \
        typeof(pointer) taken_ = (pointer); \
        (pointer) = NULL;                   \
        taken_;                             \
    })

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

static inline void scope_free(void *pointer)
{
    free(*(void **)pointer);
}

static inline void scope_close(int *fd)
{
    if (*fd >= 0)
        close(take_fd(fd));
}

static inline void scope_close_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

static inline void scope_close_directory(DIR **directory)
{
    if (*directory)
        closedir(*directory);
}
