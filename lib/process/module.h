/*
 * A module is a file of code, held open so that it can still be read after a deploy deletes it.
 * Every process that maps the same build shares one. A module never changes once it is made, and
 * any thread may hold a reference.
 */
#pragma once

#include <sys/stat.h>

#include "lib/elf/image.h"

struct module {
    uint64_t serial; /* Never reused, so caches can outlive the module. */
    char *path;      /* As its first process saw it. */
    struct build_id build_id;
    int fd;                 /* -1 if the file could not be opened, or is not ELF. */
    int root_fd;            /* The root of its container, or -1. */
    struct elf_image image; /* Empty without @fd. */
    struct stat status;     /* Of @fd, when it was opened. */
    bool is_go;
    unsigned references;
};

/* Takes over both fds. Starts with one reference. */
struct module *module_create(uint64_t serial, const char *path, int fd, int root_fd);
struct module *module_hold(struct module *module);
void module_release(struct module *module);

/* False once the file has been overwritten in place, as cp does. It must then not be read. */
bool module_is_intact(const struct module *module);
