/*
 * A held file belongs to a target, and is kept so that it can be read later, even once it is deleted.
 * Its file system may stop answering at any time, so whatever could wait for that is a deadline call.
 */
#pragma once

#include "lib/base/deadline.h"

enum file_medium {
    MEDIUM_MEMORY, /* It cannot stall. */
    MEDIUM_DISK,   /* Its status and its cached pages can be had without a wait. */
    MEDIUM_LOCAL,  /* Such as overlayfs, which cannot tell whether a read would wait. */
    MEDIUM_REMOTE, /* Such as NFS and FUSE, and any that is not known. */
};

struct held_file {
    int fd; /* Or -1. Only an O_PATH handle, unless the file is in memory or on a disk. */
    enum file_medium medium;
    bool has_subvolumes; /* A device and an inode number, as mappings give them, may fit several files. */
    uint64_t resource;
};

#define HELD_FILE_NONE ((struct held_file){.fd = -1})

/* Takes over @fd, which is open for reading, or -1. It may block, so it belongs in a deadline call. */
struct held_file held_file_adopt(int fd);
void held_file_close(struct held_file *file);

static inline bool held_file_is_open(const struct held_file *file)
{
    return file->medium <= MEDIUM_DISK;
}

/* These return 0 or an errno: ETIMEDOUT for a stall, and ENODATA for a read past the end. */
int held_file_stat(const struct held_file *file, int64_t timeout, struct stat *status);
int held_file_read(const struct held_file *file, int64_t timeout, void *bytes, size_t size, uint64_t offset);

/* Likewise, but it may stop at the end of the file. *@size is then less. */
int held_file_read_some(const struct held_file *file, int64_t timeout, void *bytes, size_t *size,
                        uint64_t offset);

/* Gives a new descriptor for reading, on which any call may block. Close it with deadline_close(). */
int held_file_open(const struct held_file *file, int64_t timeout, int *fd);
