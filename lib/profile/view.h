/*
 * A view says which part of a profile to show, and how to group it. Flags and URL parameters
 * fill in the same struct. A zeroed view is the default: all but idle samples, under their comm.
 */
#pragma once

#include "lib/base/id_list.h"
#include "lib/base/options.h"
#include "lib/profile/profile.h"

enum view_stacks {
    VIEW_STACKS_WHOLE,
    VIEW_STACKS_USER,
    VIEW_STACKS_KERNEL,
};

/* Whether template arguments are shown. It changes no figure: two instances never become one row. */
enum view_names {
    VIEW_NAMES_USUAL, /* Short where people read them, and full where programs do. */
    VIEW_NAMES_SHORT,
    VIEW_NAMES_FULL,
};

/* A sample must match one of a key's plain filters, if it has any, and none of its negated ones. */
struct view_filter {
    char *key, *glob;
    bool negated;
};

/* It matches as a regular expression, and as plain text. */
struct view_pattern {
    char *text;
    struct pcre2_real_code_8 *code;
};

struct view_patterns {
    struct view_pattern *items;
    size_t count, capacity;
};

struct view {
    VECTOR(struct view_filter) filters;
    VECTOR(char *) roots; /* Label keys. */
    bool roots_given;     /* Otherwise the root is comm, where a sample has one. */
    struct view_patterns focus, ignore;
    enum view_stacks stacks;
    enum view_names names;
    const char *value; /* Not owned. NULL for the profile's default. */
    bool no_inline, lines, idle;

    bool children; /* A filter on pid also matches that process's descendants, by the label "ancestors". */
    struct id_list descendants; /* Those that are alive now. Older history has no such label. */

    /* No option sets these. */
    struct span range; /* Keeps the windows that overlap it. A zero end is open. */
    bool exact;        /* It keeps just the samples within @range, wherever they have times. */
    bool sample_times; /* Samples keep their times, and rows for display the labels of their thread. */
    bool keep_times;   /* Rows for display stay apart by time, as a flame chart needs. */
    bool any_label;    /* Files may hold any label: set this before parsing to check keys later. */
};

extern const struct option_spec view_option_specs[];
extern const char *const view_recorded_keys[]; /* Ends with NULL. */

void view_deinit(struct view *view);
void view_add_filter(struct view *view, const char *key, const char *glob, bool negated);

/* Whether view_display() needs the label @key for @view. */
bool view_needs_label(const struct view *view, const char *key);

/* Which samples @view keeps, as in "pid=812|813, with ^tcp_", or "" for all. The caller frees it. */
char *view_describe_filters(const struct view *view);

/* Fails if @view names a value or a label that @profile, which needs no rows, cannot have. */
struct error *view_check(const struct view *view, const struct profile *profile);

/* The position of the value that @view draws, or -1 if @profile has none of that name. */
int view_value(const struct view *view, const struct profile *profile);

/*
 * A profile as a view shows it, with every value, and the chosen one as its default. It is read-only
 * and must not outlive its source, whose tables it borrows when the view changes nothing.
 * Zero it first: view_result_deinit() is then safe whatever happens.
 */
struct view_result {
    struct profile profile;
    bool owned;
};

/* Drops samples and frames, and keeps all else: labels, addresses, lines and times. */
struct error *view_filter(const struct view *view, const struct profile *profile, struct view_result *result);

/*
 * Filters, then turns the labels of --by into FRAME_LABEL roots (whose @file is the key) and drops the
 * others, except for the wait table's. Frames merge by name, kind, flags and module path. Every frame has a
 * name, which ends in its line with --lines, and no stack is empty.
 */
struct error *view_display(const struct view *view, const struct profile *profile,
                           struct view_result *result);

void view_result_deinit(struct view_result *result);
