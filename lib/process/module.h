/*
 * A module is one version of one file of code, held so that it can still be read after a deploy
 * deletes it. Every process that maps that file shares it. Copies do not, since anyone can choose a
 * build id. Any thread may hold a reference.
 */
#pragma once

#include "lib/elf/image.h"
#include "lib/process/held_file.h"

enum module_trouble {
    MODULE_FINE,
    MODULE_NO_ROOM,    /* It is inside an archive, and its copy would pass the limit. */
    MODULE_UNREADABLE, /* Out of reach, not ELF, or overwritten in place. The others may pass. */
    MODULE_STALLED,
    MODULE_NO_DESCRIPTORS,
};

#define MODULE_STALLED_CAUSE "its file system was not answering"
#define MODULE_STALLED_REMEDY "Check that mount. Detail returns by itself once it answers."
#define MODULE_NO_DESCRIPTORS_CAUSE "Smolder had too many files open to open this one"
#define MODULE_NO_DESCRIPTORS_REMEDY "Raise the limit: ulimit -n, or LimitNOFILE for the service."

/* A file as a mapping names it. On overlayfs and btrfs, stat gives another device. */
struct file_identity {
    dev_t device;
    uint64_t inode;
    uint64_t generation; /* Or 0. */
    int64_t mapped_at;   /* On the wall clock. */
};

struct module {
    uint64_t serial; /* Never reused, so caches can outlive the module. */
    char *path;      /* As its first process saw it. */
    struct file_identity identity;
    uint64_t archive_offset; /* If not 0, @file is a copy of what starts there in the mapped file. */
    struct build_id build_id;
    struct held_file file;
    enum module_trouble trouble; /* Why it has no file. */
    int root_fd;                 /* The root of its container, or -1. */
    uint64_t root_resource;
    struct stat status;   /* When it was opened. */
    uint64_t fingerprint; /* Of both ends of the file, where its headers and names are. */
    unsigned references;

    /* The rest is for the thread that owns the module table. */
    struct elf_image image;   /* Empty without a file. Its reads never hang. */
    struct read_cache *cache; /* The table's, while it is in one. */
    uint64_t failed_reads;    /* Of @image, for a cause that may pass. Remember nothing that came of one. */
    enum module_trouble read_trouble;
    bool is_deleted, is_overwritten;
};

/* Takes over both fds, and starts with one reference. With a target's file, it belongs in a deadline call. */
struct module *module_create(uint64_t serial, const char *path, int fd, int root_fd);
struct module *module_hold(struct module *module);
void module_release(struct module *module);

static inline bool module_has_file(const struct module *module)
{
    return module && module->file.fd >= 0;
}

/* Whether a mapping with these numbers is of its file. */
bool module_has_inode(const struct module *module, dev_t device, uint64_t inode);

/* Whether a mapping with this path is of memory rather than of a file. */
bool module_path_is_anonymous(const char *path);

/* What an errno from a held file means. */
enum module_trouble module_trouble_from(int error);

/* Says whether the file may be read, and then gives its status of @now. cp overwrites a file in place. */
enum module_trouble module_check(const struct module *module, int64_t timeout, struct stat *now);

/* Whether it may be read by the thread that drains the rings. */
bool module_is_intact(const struct module *module);
