/* How far a profile can be trusted: what its counters and its audit add up to. */
#pragma once

#include "lib/profile/profile.h"

void cpu_audit_add(struct cpu_audit *sum, struct cpu_audit more);

/* The share of the target's CPU time that the samples account for, from 0 to 1, or NAN if it is unknown. */
double cpu_audit_coverage(struct cpu_audit audit);

/* Adds the time and the header of @window to @record, with all its samples counted as lost to @cause. */
void profile_write_off(struct profile *record, const struct profile *window, const char *cause,
                       const char *remedy);
