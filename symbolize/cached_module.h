/*
 * A cached module is a binary and the answer for each of its addresses. Its files may be on a file system
 * that has stopped answering, so they are open only within deadline calls. A call that fails takes the
 * binary with it. The answers stay, and the binary is read again once that works.
 */
#pragma once

#include "lib/base/hash_map.h"
#include "lib/profile/string_table.h"
#include "symbolize/binary.h"
#include "symbolize/handle.h"
#include "symbolize/problem.h"

/* One function of an inline chain. The strings are the module's. */
struct source_frame {
    string_id name, file;
    uint32_t line;
};

/* What an address turned out to be: a run of the module's frames, outermost first. */
struct answer {
    uint32_t first, count;
    uint64_t start; /* Of the function, if the outermost frame has no name. */
};

DEFINE_HASH_MAP(answer_map, struct answer)

/* All that names depend on. Anyone can choose a build id, so that alone says nothing. */
struct module_key {
    struct file_version file;
    uint64_t root_device, root_inode;
    struct build_id build_id;
    char *path;
    bool is_kernel;
};

struct cached_module {
    struct module_key key;
    uint64_t serial;       /* Never reused. It changes when the module's files do. */
    struct binary *binary; /* Its files are parked. Unless @is_loaded, it is empty. */
    bool is_loaded;
    int pin; /* A handle that holds the file while the binary does not, or -1. */
    uid_t owner;
    struct file_version separate_version;
    int64_t last_used, last_searched;
    char *rejection;                   /* From the last search. */
    enum debug_problem search_problem; /* Why that search left something out. */
    enum debug_problem read_problem;   /* Why its files cannot be read for this profile. */
    enum debug_problem problem;
    bool demangling_failed, lookup_failed;
    bool is_in_helper;
    int64_t failed_at; /* When the helper last failed on it, or 0. */

    struct string_table strings;
    VECTOR(struct source_frame) frames;
    struct answer_map answers;
};

struct cached_module *cached_module_create(const struct module_key *key);
void cached_module_destroy(struct cached_module *module);
void cached_module_forget_answers(struct cached_module *module);
size_t cached_module_answers_memory(const struct cached_module *module);

/*
 * Reads the file of @fd unless that has been done, and looks for the debug files that are missing. The
 * file is ignored if it is from another build. Returns true if earlier answers are now out of date.
 */
bool cached_module_load(struct cached_module *module, int fd, struct debug_search *search);

/* Runs @read with the files open. If that fails, @read_problem says why and @job goes to @discard. */
bool cached_module_read(struct cached_module *module, void (*read)(struct binary *binary, void *job),
                        void (*discard)(void *job), void *job);
