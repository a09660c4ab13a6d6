/*
 * A symbolizer turns a profile of bare addresses into one with names. It resolves each
 * distinct frame once, and keeps what it learns about a file for later profiles, by build id
 * and within a budget. It opens no target's binary itself: the caller hands over open files.
 *
 * One thread uses a symbolizer at a time, and never the thread that drains the rings.
 */
#pragma once

#include "lib/base/options.h"
#include "lib/profile/profile.h"

struct symbolizer;

struct symbolizer_options {
    struct string_list debug_directories; /* Searched before /usr/lib/debug. */
    const char *vmlinux;
    const char *kallsyms_path; /* NULL for /proc/kallsyms. Replays name their own. */
    int64_t helper_time_limit; /* For one module of one profile. 0 for the default. */
};

/* --debug-dir and --vmlinux, for a struct symbolizer_options. */
extern const struct option_spec symbolizer_option_specs[];

/* Where one of a profile's modules can be read. Both are borrowed, and may be -1. */
struct module_files {
    int fd;      /* The ELF file that was mapped. For the vDSO, a copy of it. */
    int root_fd; /* The root folder of a process that mapped it, if that is not our own. */
};

/* Kernel code that appeared while sampling, such as a BPF program. It may be gone again by now. */
struct kernel_symbol {
    uint64_t address, size;
    const char *name;
};

struct unnamed_profile {
    /*
     * Frames that have no name yet get one: FRAME_USER ones from their module and ELF address,
     * and FRAME_KERNEL ones, which have no module, from their run-time address.
     */
    const struct profile *profile;
    const struct module_files *files; /* One for each module id. */
    const struct kernel_symbol *kernel_symbols;
    size_t kernel_symbol_count;
};

/* Fails if an option names a path that cannot be read. */
struct error *symbolizer_check_options(const struct symbolizer_options *options);

/* Checks @options and copies them. */
struct error *symbolizer_create(const struct symbolizer_options *options, struct symbolizer **symbolizer);
void symbolizer_destroy(struct symbolizer *symbolizer);

/*
 * Fills @named, which is newly initialized, with all of @unnamed. It cannot fail: a frame that
 * has no symbol is flagged FRAME_NAMELESS, and the quality notes say why. Nameless samples are
 * counted from the value type "samples" if there is one, and otherwise by rows.
 */
void symbolizer_name_profile(struct symbolizer *symbolizer, const struct unnamed_profile *unnamed,
                             struct profile *named);
