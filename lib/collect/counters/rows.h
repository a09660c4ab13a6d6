/*
 * The rows of an open window of counters. They hold levels as levels, since how long the window is will be
 * known only when it has been sealed. counter_rows_resolve() then makes amounts of them.
 */
#pragma once

#include "lib/process/cgroup.h"
#include "lib/process/procfs.h"
#include "lib/profile/counters.h"

/* A process as a row names it. Zeroed, it is nobody. */
struct process_name {
    pid_t pid;
    char comm[COMM_SIZE];
};

/* Whose a row is. What is NULL does not apply. */
struct counter_owner {
    const struct process_name *process;
    const struct cgroup *cgroup;
    const char *quota;
};

/*
 * @values has COUNTER_COUNT items. COUNTER_OBSERVED is a share of the window, memory is in bytes times that
 * share, and COUNTER_QUOTA is in CPUs.
 */
void counter_rows_add(struct profile *header, struct counter_owner owner, const double *values);

void counter_rows_resolve(const struct profile *header, struct profile *profile);

/* Returns the number after @key at the start of a line of @text, which may be NULL, or else 0. */
uint64_t counter_parse(const char *text, const char *key);

/* How far a count has come since *@last, which it updates. */
static inline double counter_advance(uint64_t *last, uint64_t now)
{
    uint64_t before = *last;
    *last = now;
    return now > before ? (double)(now - before) : 0;
}
