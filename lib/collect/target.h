/* A target is what a user asked to have sampled. A zeroed one is the whole system. */
#pragma once

#include "lib/base/id_list.h"
#include "lib/base/options.h"
#include "lib/process/cgroup.h"

struct target {
    bool all;
    struct id_list pids, tids;
    bool no_children;
    struct string_list names; /* Globs. */
    const char *cgroup, *unit, *container;
    struct id_list cpus;
    bool cpu_wide;
};

/* The TARGET options, for a struct target. */
extern const struct option_spec target_option_specs[];

void target_deinit(struct target *target);

/* Whether it names anything to sample. If not, a command is the target, or else the whole system. */
bool target_is_given(const struct target *target);

/* Refuses options that contradict each other, and processes or CPUs that do not exist. */
struct error *target_check(const struct target *target);

/* Finds the folder of its cgroup, unit or container, or gives NULL if it names none. */
struct error *target_locate_cgroup(const struct target *target, char **folder);

#define TARGET_WHOLE_SYSTEM "the whole system"

/* In words, such as "pid 812 (nginx)". The caller frees it. */
char *target_describe(const struct target *target);
