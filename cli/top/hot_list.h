/*
 * What `top` lists: the hot functions of each process, or the callers of a chain of them.
 * Chains go by name, so they stay valid from one refresh to the next.
 */
#pragma once

#include "lib/base/sink.h"
#include "lib/profile/profile.h"

/* The strings belong to the profile, or in a chain to the chain. */
struct hot_entry {
    const char *function, *module;
    const char *process; /* The labels of --by. */
    bool is_kernel;
    double self, total;
};

/* A function, then its caller, then that one's. Zeroed, it is empty. */
struct hot_chain {
    VECTOR(struct hot_entry) links;
};

void hot_chain_push(struct hot_chain *chain, const struct hot_entry *entry);
void hot_chain_pop(struct hot_chain *chain);
void hot_chain_deinit(struct hot_chain *chain);

struct hot_query {
    struct hot_chain chain;
    const char *search; /* Only functions with this in their name, or NULL. */
    bool by_total, short_names;
};

struct hot_list {
    VECTOR(struct hot_entry) entries; /* Hottest first. */
    double whole;
    bool short_names;
    struct string_table processes;
};

/*
 * @shown comes from view_display(). For callers, @self is what the chain's first function spent
 * itself when it was called that way, and @total includes its callees.
 */
void hot_list_init(struct hot_list *list, const struct profile *shown, const struct hot_query *query);
void hot_list_deinit(struct hot_list *list);

/* One line of the table, with no newline, or the headings for NULL. A @width of 0 cuts no function's name. */
void hot_list_write_line(const struct hot_list *list, const struct hot_entry *entry, int width,
                         struct sink *sink);

/* "1.25 CPUs, " if @shown is timed. Shares alone look the same on a full machine and an idle one. */
void hot_list_write_load(const struct profile *shown, struct sink *sink);
