/*
 * A report says what changed between two profiles: one finding for each cause, the largest first.
 * docs/why.md explains the method.
 */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/sink.h"
#include "lib/profile/view.h"

enum side {
    BEFORE,
    AFTER,
    SIDES
};

enum change {
    CHANGE_GREW,
    CHANGE_NEW,
    CHANGE_SHRANK,
    CHANGE_VANISHED
};

enum {
    MAX_PAYERS = 3
};

/* A task that was interrupted to do softirq work. */
struct payer {
    const char *comm;
    double level;
};

/*
 * A level is a number of CPUs if the report is timed, and otherwise a share of the profile.
 * Strings are "" where they do not apply.
 */
struct finding {
    enum change change;
    bool whole_process; /* All of it changed alike, rather than one part. */
    double level[SIDES];
    const char *function, *module;
    const char *first_new; /* The outermost call on the path that is new. */
    const char *comm, *unit, *context, *softirq, *subsystem;
    int cpu;                  /* For softirq work on one CPU. Otherwise -1. */
    size_t process_count;     /* On the side where it is larger. */
    int64_t began;            /* Or 0. */
    const char **stack;       /* Root first, down to the function. */
    size_t depth, user_depth; /* Calls after the first @user_depth are the kernel's. */
    struct payer payers[MAX_PAYERS];
};

struct softirq_total {
    const char *softirq;
    int cpu;
    double level[SIDES];
    struct payer payers[MAX_PAYERS];
};

struct report_note {
    const char *cause, *remedy;
};

/* How far one side can be trusted. */
struct side_quality {
    double coverage;    /* Or NAN. */
    bool is_incomplete; /* Its samples fall short, overall or for a time. */
    int64_t left_out;   /* The time of its windows that lost too much to count. */
    double lost_share;  /* Of the work in the rest, whose levels are too low by that much. */
    VECTOR(struct report_note) caveats;
};

struct report {
    bool timed;
    struct span extent[SIDES];
    const char *name[SIDES]; /* Of a file, or NULL. */
    bool baseline_is_calm;   /* It was chosen here, rather than given. */
    double total[SIDES];
    uint64_t samples[SIDES], lost[SIDES];
    struct side_quality quality[SIDES];
    VECTOR(struct finding) findings;
    VECTOR(struct softirq_total) softirqs; /* The largest afterwards come first. */
    VECTOR(struct report_note) notes;      /* What the sampler says that it missed in the period. */
    const char *command;                   /* Draws the matching graph, or NULL. */
    struct arena arena;
};

struct comparison {
    const struct profile *profile[SIDES];
    /* The windows of the later profile that overlap it count. Earlier ones only show when things began. */
    struct span period;
    const struct view *view;
};

void report_deinit(struct report *report);

/* Returns a copy of @text that lasts as long as the report. */
const char *report_keep(struct report *report, const char *text);

/* One screen of plain text. */
void report_write_text(const struct report *report, struct sink *sink);
void report_write_headline(const struct report *report, const struct finding *finding, struct sink *sink);
void report_write_json(const struct report *report, struct sink *sink);
