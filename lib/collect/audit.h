/*
 * The audit finds the CPU time that no sample accounts for, whatever became of it. It has two witnesses:
 *
 * - The events' own clocks. They are exact to a period, but count all that the events watch, which may be
 * idle CPUs, other processes or time that a hypervisor took. They stop if the events do.
 * - The scheduler's count. It is the target's alone and never stops, but samples match it only statistically.
 *
 * So the clocks say whether time is missing, and the scheduler how much of it was the target's. Each known
 * cause then takes what it can explain, and the rest is reported without one. It makes no system call.
 */
#pragma once

#include "lib/collect/cpu_meter.h"
#include "lib/profile/profile.h"
#include "lib/source/perf/source.h"

struct audit_evidence {
    struct perf_totals events;
    uint64_t kept; /* Nanoseconds of samples since the start, without idle ones. */
    struct meter_reading meter;
    uint64_t period;      /* As the events have it now. */
    size_t cpus, threads; /* @threads have events of their own. It is 0 for CPU-wide events. */
    bool is_shared;       /* The events watch more than the target. */
    bool watches_all;     /* The target is all that runs on its CPUs. */
    bool sees_kernel, is_by_bpf;
    bool had_escapes; /* The kernel took its events away from a process. */
};

/* A shortfall that is worth a note only when it lasts. */
struct audit_trend {
    double in_window;
    double missed, used; /* Lately. */
};

/* Set @period, and zero the rest. */
struct audit {
    uint64_t period; /* Of one sample. */
    struct audit_evidence last;
    double balance; /* Of the events' clocks, less their samples and what was booked as missing. */
    struct audit_trend brief, unexplained;
};

/* How much more the events' clocks have counted than their samples, since the audit was last settled. */
double audit_gap(const struct audit *audit, const struct perf_totals *events);

/* Books the time since the last call on the open window, whose profile is @profile. */
void audit_settle(struct audit *audit, const struct audit_evidence *evidence, struct profile *profile);

/* Adds the notes that need the whole window. */
void audit_close_window(struct audit *audit, struct profile *profile);
