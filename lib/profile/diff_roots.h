/*
 * Two builds of a program may run under two names, and two runs have two pids. Compared root by root, all
 * the old code would have vanished. So roots that the sides do not share are joined into one.
 */
#pragma once

#include "lib/profile/merge.h"

struct joined_root {
    const char *key; /* Of the label, or NULL for outermost frames that are not labels. */
    char *name;      /* "app_old → app_new" */
};

/* Zeroed, it joins nothing. It borrows from both profiles. */
struct joined_roots {
    struct joined_root *items;
    size_t count, capacity;
};

/* Joins the roots of each label of which the profiles share no value. */
void joined_roots_add_labels(struct joined_roots *roots, const struct profile *before,
                             const struct profile *after);

/* Joins the outermost frames, if the profiles share none of those but do share some of their callees. */
void joined_roots_add_outermost(struct joined_roots *roots, const struct profile *before,
                                const struct profile *after);

/* Tells @copier, which reads one of the two profiles, what the joined roots become. */
void joined_roots_apply(const struct joined_roots *roots, struct profile_copier *copier);
void joined_roots_deinit(struct joined_roots *roots);
