/*
 * The module cache keeps each binary, and the answer for each of its addresses, from one profile
 * to the next. Binaries are known by build id, so containers that run the same one share it.
 */
#pragma once

#include "lib/base/hash_map.h"
#include "lib/profile/string_table.h"
#include "symbolize/binary.h"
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

struct cached_module {
    uint64_t serial; /* Never reused. It changes when the module's files do. */
    uint64_t file_identity;
    uint64_t separate_identity;
    struct binary binary;
    int64_t last_used, last_searched;
    char *rejection; /* From the last search. */
    enum debug_problem problem;
    bool demangling_failed, lookup_failed;
    int64_t failed_at; /* When the helper last failed on it, or 0. */

    struct string_table strings;
    VECTOR(struct source_frame) frames;
    struct answer_map answers;
};

struct module_cache {
    VECTOR(struct cached_module *) modules;
    uint64_t last_serial;
};

/*
 * Returns the module for that build id, or for the file if @id is empty. @fd is borrowed, may
 * be -1, and is ignored if it is from another build. The result lasts until the next trim.
 */
struct cached_module *module_cache_get(struct module_cache *cache, const struct build_id *id, int fd,
                                       struct debug_search *search);

/* Drops what has not been used for a while, and then the least recently used until it fits the budget. */
void module_cache_trim(struct module_cache *cache);
void module_cache_deinit(struct module_cache *cache);

/* Forgets the answers and the problems of @module, and gives it a new serial. */
void module_cache_start_over(struct module_cache *cache, struct cached_module *module);
