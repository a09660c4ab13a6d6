/*
 * Finds the files that hold a binary's debug data, where debuggers look for them. A candidate
 * is used only if its build id is the wanted one, or, for a binary with none, its checksum.
 * Within a deadline call, places that are known to have stopped answering are left out.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/options.h"
#include "lib/elf/sections.h"
#include "symbolize/problem.h"

#define DEBUG_SYSTEM_FOLDER "/usr/lib/debug"
#define DEBUG_REJECTION_REMEDY "Install the debug file of this very build."

/* Where to look, whatever the binary. */
struct debug_places {
    struct string_list directories; /* Searched before /usr/lib/debug. */
    int64_t servers_resume_time;    /* For debuginfod_fetch(). */
};

/* For places that own their directories. */
void debug_places_deinit(struct debug_places *places);

struct debug_search {
    struct debug_places *places;
    int root_fd; /* The root folder of the binary's container, or -1. */
    int (*find_in_root)(int root_fd, const char *path);
    const char *path; /* The binary's, inside that root. */
    bool is_kernel;   /* Then @path is "[kernel]", or a module's name in brackets. */
    /* If set, a file in a place that the target chose must be @owner's, root's or our own. */
    bool checks_owner;
    uid_t owner;
    bool is_hurried;            /* It asks no server, and takes no checksum of a large file. */
    uint64_t resource;          /* What reads of the binary itself may hang on. */
    enum debug_problem problem; /* Out: why some place could not be searched. */
    char *rejection;            /* Out: which candidate was of no use, and why. The caller frees it. */
    char *found;                /* Out: the path of the last file found. The caller frees it. */
};

void debug_search_deinit(struct debug_search *search);

/* A copy that borrows nothing, for a deadline call. */
struct debug_search *debug_search_copy(const struct debug_search *search);
void debug_search_destroy(struct debug_search *copy);

bool elf_has_dwarf(const struct elf_sections *file);

/* Each returns an open file or -1. @binary may be empty. */
int debug_search_separate(struct debug_search *search, const struct build_id *id,
                          const struct elf_sections *binary);

/* The file in which dwz put what @debug shares with others. Sets @wanted if there should be one. */
int debug_search_shared(struct debug_search *search, const struct elf_sections *debug, bool *wanted);

/* One candidate, inside @root_fd if there is one. A stalled place or an untrusted owner gives -1. */
int debug_search_open(struct debug_search *search, int root_fd, const char *path);

/* The caller frees it. */
char *debug_folder_of(const char *path);

/* Opens only a regular file, so that a device or a pipe under that name has no effect. */
int open_regular_file(const char *path);
