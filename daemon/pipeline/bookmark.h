/*
 * A bookmark says how much CPU time the target had used when the last window ended. It is kept in a file
 * beside the socket, which a clean stop removes. After a crash, the next run finds it there and books all
 * that the target has used since as lost.
 */
#pragma once

#include "lib/collect/cpu_meter.h"
#include "lib/profile/profile.h"

#define BOOKMARK_SUFFIX ".bookmark"

struct bookmark {
    int64_t time; /* On the wall clock, or 0 for no bookmark. */
    struct meter_mark meter;
};

/* Without the file, a crash leaves a gap in history, so its failures are not reported. */
struct bookmark bookmark_read(const char *path);
void bookmark_write(const char *path, struct bookmark bookmark);

/*
 * Stretches the @span of @first, a run's first window, back to @saved_until or @last, whichever is later.
 * What the target used in between is lost. Does nothing if @now cannot be compared with @last.
 */
void bookmark_book_downtime(struct bookmark last, struct bookmark now, int64_t saved_until, struct span *span,
                            struct profile *first);
