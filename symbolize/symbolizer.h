/*
 * A symbolizer turns a profile of bare addresses into one with names. It resolves each
 * distinct frame once, and keeps what it learns about a file for later profiles, within a
 * budget. It looks for no target's binary itself: the caller hands over the files. A file system
 * that stops answering costs a few seconds once, and the detail of the modules that are on it.
 *
 * One thread uses a symbolizer at a time, and never the thread that drains the rings.
 */
#pragma once

#include "lib/base/options.h"
#include "lib/profile/profile.h"

struct naming;
struct symbolizer;

struct symbolizer_options {
    struct string_list debug_directories; /* Searched before /usr/lib/debug. */
    const char *vmlinux;
    const char *kallsyms_path; /* NULL for /proc/kallsyms. Replays name their own. */
    bool is_used_once;         /* It may then load a BPF program, to save reading all of kallsyms. */
    int64_t helper_time_limit; /* For one module of one profile. 0 for the default. */
    int64_t hot_time; /* How long a large symbol table stays after its last use. 0 for the default. */
};

/* --debug-dir and --vmlinux, for a struct symbolizer_options. */
extern const struct option_spec symbolizer_option_specs[];

/* Where one of a profile's modules can be read. Both files are borrowed, and may be -1 or O_PATH. */
struct module_files {
    int fd;      /* The ELF file that was mapped. For the vDSO, a copy of it. */
    int root_fd; /* The root folder of a process that mapped it, if that is not our own. */
    int (*find_in_root)(int root_fd, const char *path); /* Gives an O_PATH handle. Needed with @root_fd. */
    int error; /* If the file cannot be read for now, why: ETIMEDOUT for a stall, or EMFILE. Else 0. */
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

/* Only gives each frame its chain in @naming, for a caller that builds the stacks itself. */
void symbolizer_name_frames(struct symbolizer *symbolizer, const struct unnamed_profile *unnamed,
                            struct naming *naming);
