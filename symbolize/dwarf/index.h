/*
 * A DWARF index finds the function, file, line and inline chain of an address. It is built as
 * lookups need it, in three steps: the ranges of all units at the start, a unit's functions and
 * lines on its first lookup, and the calls inlined into a function on that function's first.
 *
 * It maps its files and trusts libdw, so it belongs in a process whose death costs little.
 * One thread owns an index.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "symbolize/problem.h"

enum {
    MAX_INLINE_DEPTH = 256
};

struct dwarf_index;

struct dwarf_sources {
    int fd;
    int shared_fd; /* The dwz file, or -1. Neither is kept. */
    /* Returns a file that may be the .dwo file @path, after the first @skipped, or -1. The index closes it.
     */
    int (*open_split)(void *context, const char *path, unsigned skipped);
    void *context;
};

/* The strings may be NULL, and last as long as the index. */
struct dwarf_frame {
    const char *name; /* Mangled, if the DWARF has that. */
    const char *file;
    uint32_t line;
    bool is_symbol_name; /* Not so for a C++ function that has only its bare name. */
};

struct dwarf_answer {
    size_t count;
    uint32_t discriminator;                      /* Of the innermost frame's line. */
    struct dwarf_frame frames[MAX_INLINE_DEPTH]; /* Outermost first. */
};

/* It cannot fail: the index of unusable files finds nothing, and has a problem. */
struct dwarf_index *dwarf_index_create(const struct dwarf_sources *sources);
void dwarf_index_destroy(struct dwarf_index *index);

void dwarf_index_find(struct dwarf_index *index, uint64_t address, struct dwarf_answer *answer);

/* The first that any lookup has met. */
enum debug_problem dwarf_index_problem(const struct dwarf_index *index);

/* Gives the mapped pages back. They return from the page cache when needed. */
void dwarf_index_release_pages(const struct dwarf_index *index);

/* Bytes held outside the heap. */
size_t dwarf_index_unpacked_size(const struct dwarf_index *index);
