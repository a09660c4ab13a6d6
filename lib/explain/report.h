/*
 * A report says what changed between a baseline and a period. Its findings are the changes in CPU time.
 * Its causes rank those that matter together with waits, throttling, memory and stalls.
 * docs/why.md lists its members.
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
    MAX_PAYERS = 3,
    MAX_HOT = 3
};

struct call_path {
    const char **calls;       /* Root first. */
    size_t depth, user_depth; /* Calls after the first @user_depth are the kernel's. */
    const char *named;        /* The one to show, which has a name. Or "". */
    size_t named_depth;       /* It is the last of this many. */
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
    int cpu;               /* For softirq work on one CPU. Otherwise -1. */
    size_t process_count;  /* On the side where it is larger. */
    int64_t began;         /* Or 0. */
    struct call_path path; /* Down to the function. */
    struct payer payers[MAX_PAYERS];
};

enum cause_kind {
    CAUSE_CPU,
    CAUSE_WAIT,
    CAUSE_THROTTLED,
    CAUSE_CONTENTION,
    CAUSE_MEMORY,
    CAUSE_STALL,
};

/* The stays of a thread that stalled in one call. Times are in nanoseconds. */
struct stall_figures {
    size_t count;
    int64_t shortest, longest, total;
    int64_t cpu_time; /* Of the total. */
    int64_t period;   /* Or 0. */
};

/* Its strings, too, are "" where they do not apply. */
struct cause {
    enum cause_kind kind;
    const char *summary;     /* One line that stands alone. */
    const char *advice;      /* What to look at next. */
    const char *comm, *unit; /* For contention, of who took the CPU, if that is known. */
    const char *reason;      /* Of a wait. */
    const char *measure;     /* The unit of the levels. */
    double level[SIDES];
    struct span time; /* Its start is 0 if unknown, and its end is 0 unless it is over. */
    struct call_path path;
    const struct finding *finding; /* If it is just that. */
    struct stall_figures stall;    /* Zeroes, unless it is a thread's stall. */
};

/* A function that was busy in the baseline and in the period alike. */
struct hot_function {
    const char *function, *comm;
    double level[SIDES];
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

struct report_notes {
    struct report_note *items;
    size_t count, capacity;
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
    bool baseline_is_chosen; /* Rather than given. */
    struct span asked;       /* The period as it was given, or zeroes. */
    bool is_exact;           /* Its times were given to a fraction of a second. */
    bool period_is_moved;    /* To when things changed. */
    bool has_waits, has_counters, has_times;
    bool shows_full_names;
    double total[SIDES];
    uint64_t samples[SIDES], lost[SIDES];
    struct side_quality quality[SIDES];
    VECTOR(struct finding) findings;
    VECTOR(struct cause) causes; /* The most important first. */
    VECTOR(struct hot_function) hot;
    VECTOR(struct softirq_total) softirqs; /* The largest afterwards come first. */
    struct report_notes notes;             /* What the sampler says that it missed in the period. */
    struct report_notes uncounted;         /* What the host could not count. */
    const char *command;                   /* Draws the matching graph, or NULL. */
    struct arena arena;
};

struct comparison {
    const struct profile *profile[SIDES];
    /* The windows of the later profile that overlap it count. Earlier ones only show when things began. */
    struct span period;
    const struct view *view;
    bool hides_own_work; /* Smolder's counts in the totals, but is no finding. */
};

void report_deinit(struct report *report);

/* Returns a copy of @text that lasts as long as the report. */
const char *report_keep(struct report *report, const char *text);

/* Likewise for a @note of @profile. */
struct report_note report_keep_note(struct report *report, const struct profile *profile,
                                    const struct quality_note *note);

const char *cause_kind_name(enum cause_kind kind);

/* One screen of plain text. */
void report_write_text(const struct report *report, struct sink *sink);
void report_write_headline(const struct report *report, const struct cause *cause, struct sink *sink);
void report_write_json(const struct report *report, struct sink *sink);
