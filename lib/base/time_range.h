/* Points and ranges in wall-clock time as users type and read them. Parse errors are usage errors. */
#pragma once

#include "lib/base/options.h"
#include "lib/base/units.h"

/* As given. NULL or "" where left out. */
struct time_range_options {
    const char *since, *until, *at;
};

/* --since, --until and --at, for a struct time_range_options. */
extern const struct option_spec time_range_option_specs[];

/* Both are above zero, and @end is the first instant after the range. */
struct time_range {
    int64_t start, end;
};

/*
 * "now", "10m", "-10m", "10m ago", "03:12" (the most recent one), "yesterday 03:12",
 * "2026-12-25 03:12:00", RFC 3339 or "@1798168320". Local time unless a zone is given.
 */
struct error *parse_time(const char *text, int64_t now, int64_t *time);

/*
 * --at is the minute that holds its time. A bare clock time in --until is the first one after --since.
 * With no --until the range ends @now, and with no --since it is five minutes long.
 */
struct error *time_range_resolve(const struct time_range_options *options, int64_t now,
                                 struct time_range *range);

/* "2026-12-25 03:12:00", in local time, which parse_time() takes back. */
struct short_text format_time(int64_t time);

/* "@1798168320.000000000", which parse_time() takes back exactly, in any time zone. */
struct short_text format_epoch_time(int64_t time);
