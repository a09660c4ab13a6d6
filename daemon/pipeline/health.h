/* Whether samples get all the way from the rings to the disk, and if not, where they stop and why. */
#pragma once

#include "daemon/pipeline/pipeline.h"

enum stage {
    STAGE_EVENTS,
    STAGE_COLLECTOR,
    STAGE_NAMING,
    STAGE_DISK,
    STAGES,
};

struct health {
    struct error *problems[STAGES]; /* NULL where all is well. */
    bool disk_is_hung;              /* Whoever reads history may hang too. */
};

/* Never waits for the disk or for another thread's work. */
void health_init(struct health *health, struct pipeline *pipeline);
void health_deinit(struct health *health);

/* The first stage that has a problem, or STAGES. */
enum stage health_failing_stage(const struct health *health);

const char *stage_name(enum stage stage);

/* Whether the latest windows hold no sample of a target that was busy enough to give many. */
bool health_is_blind(const struct writer_report *writer, const struct sampler_report *sampler);

/* The kernel's letter for what @thread is doing, such as R, S or D, or 0 if it is gone. */
char thread_state(struct thread_handle thread);
