/* The labeller says whose a sample is: its process, thread, CPU and cgroup. */
#pragma once

#include "lib/process/cgroup.h"
#include "lib/process/process_table.h"
#include "lib/profile/profile.h"
#include "lib/source/event.h"

DEFINE_HASH_MAP(sample_labels_map, labels_id)

struct labeller {
    struct cgroup_table *cgroups;
    struct profile *profile;
    const char *own_key; /* For the label that a sample brings with it, or NULL. */
    struct sample_labels_map known;
};

void labeller_deinit(struct labeller *labeller);

/* Later labels go into @profile. */
void labeller_start(struct labeller *labeller, struct profile *profile);

labels_id labeller_label(struct labeller *labeller, const struct thread *thread, const struct event *event);
