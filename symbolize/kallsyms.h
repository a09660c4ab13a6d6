/*
 * Kernel symbols, from /proc/kallsyms. Reading that takes about 100 ms, so it is read once, and
 * again only when the list of modules changes. Code that comes and goes faster, such as BPF
 * programs, is added from the kernel's own announcements.
 */
#pragma once

#include "lib/base/vector.h"
#include "lib/profile/string_table.h"

#define KERNEL_MODULE_NAME "[kernel]"

struct kallsyms_entry {
    uint64_t start;
    uint32_t name;   /* An offset into @names, or 0 where code ends. */
    uint32_t module; /* A string of @modules, or 0 for the kernel itself. */
};

struct announced_symbol {
    uint64_t start, size;
    char *name;
};

struct kallsyms {
    char *path;
    VECTOR(struct kallsyms_entry) entries;
    VECTOR(char) names;
    struct string_table modules;
    VECTOR(struct announced_symbol) announced; /* Sorted, and none overlap. */
    uint64_t modules_hash;
    uint64_t text_start;
    int64_t read_time; /* 0 until it is read. */
    int failure;       /* An errno. EPERM when the addresses are hidden. */
};

struct kernel_place {
    const char *name, *module; /* Valid until the next change. */
    uint64_t start;
};

/* The list of modules is the file "modules" beside @path. */
void kallsyms_init(struct kallsyms *kallsyms, const char *path);
void kallsyms_deinit(struct kallsyms *kallsyms);

/* Reads the symbols if they are missing or out of date. Returns true if it did. */
bool kallsyms_refresh(struct kallsyms *kallsyms);

/* Until the file is read, the functions that are known to be needed can stand in for it. */
void kallsyms_add_excerpt(struct kallsyms *kallsyms, struct kernel_place place);

/* Where _stext is at run time, or 0. Beside an excerpt, it reads the file's first lines. */
uint64_t kallsyms_text_start(struct kallsyms *kallsyms);

/* Whether @name only marks where a section starts or ends. */
bool kallsyms_is_linker_mark(const char *name);

/* Replaces whatever was at those addresses. */
void kallsyms_announce(struct kallsyms *kallsyms, uint64_t start, uint64_t size, const char *name);

bool kallsyms_find(const struct kallsyms *kallsyms, uint64_t address, struct kernel_place *place);
