/* Gets a range of history as a profile, from the daemon or straight from its folder. */
#pragma once

#include "cli/io/client.h"
#include "lib/store/history.h"

/* Zeroed, it asks the daemon at its usual socket. */
struct fetch_source {
    struct client client;
    const char *state_directory;
};

/* --state-dir, for a struct fetch_source. Give client_option_specs its @client. */
extern const struct option_spec fetch_option_specs[];

/*
 * Reads @selection, whose range has both ends, into @profile, which is new. Idle samples are included.
 * The daemon adds its open window. A range that nothing covers is an error with the code ENODATA,
 * which says what is covered.
 */
struct error *fetch_range(const struct fetch_source *source, const struct smol_selection *selection,
                          struct profile *profile);

/* Zeroed, it is CPU time. */
struct fetch_kind {
    bool off_cpu, wall;
};

/* --off-cpu and --wall, for a struct fetch_kind. */
extern const struct option_spec fetch_kind_option_specs[];
struct error *fetch_kind_check(struct fetch_kind kind);

/* As fetch_range(), from the streams that @kind takes. */
struct error *fetch_range_of_kind(const struct fetch_source *source, struct fetch_kind kind,
                                  struct smol_selection selection, struct profile *profile);

/* Warns on stderr of damaged segments, and of any part of @range that @profile does not cover. */
void fetch_print_warnings(const struct profile *profile, struct span range, int64_t now);
