/*
 * History has a stream of windows for each kind of profile that the daemon keeps. CPU time is in the folder
 * itself, and each other stream in a subfolder of its name.
 */
#pragma once

#include "lib/profile/profile.h"

enum history_stream {
    HISTORY_CPU,
    HISTORY_WAITS,
    HISTORY_COUNTERS,
};

enum {
    HISTORY_STREAMS = HISTORY_COUNTERS + 1
};

/* "cpu", "waits" or "counters". */
const char *history_stream_name(enum history_stream stream);

/* The ATTRIBUTE_KIND of its windows. */
const char *history_stream_kind(enum history_stream stream);

/* The stream of @window's kind. That of CPU time takes any kind that has none. */
enum history_stream history_stream_of(const struct profile *window);

/* Where its segments are, in the history at @directory. The caller frees it. */
char *history_stream_path(const char *directory, enum history_stream stream);
