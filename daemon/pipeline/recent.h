/*
 * The named samples of one stream that history does not have yet: the open window, and whole windows that
 * the disk has refused so far. The writer thread fills it, and requests read it.
 */
#pragma once

#include <pthread.h>

#include "daemon/pipeline/heap_profile.h"
#include "daemon/pipeline/slice_queue.h"
#include "daemon/pipeline/unsaved_window.h"
#include "lib/store/history.h"

/* Gathers the slices that start from @from up to @until, which are monotonic. */
struct subscription {
    int64_t from, until;
    struct profile profile;
    bool overflowed; /* It passed one of the limits below, and was emptied. */
    struct subscription *next;
};

enum {
    SUBSCRIPTION_BYTES = 96 << 20,
    ALL_SUBSCRIPTIONS_BYTES = 256 << 20,
};

/* A zeroed one is empty. */
struct recent {
    pthread_mutex_t lock;
    pthread_cond_t advanced;
    int64_t sealed_at; /* Of the latest slice. */
    int64_t end;       /* The same on the wall clock. */
    struct profile *open;
    struct unsaved_list unsaved; /* Oldest first. */
    struct history_mark saved;   /* Up to here, history holds none of these windows. */
    struct subscription *subscriptions;
};

void recent_deinit(struct recent *recent);

/* For the writer thread, which alone may read @open and @unsaved without the lock. */

/* Adds the samples of @slice to the open window, and takes over @named, which holds them. */
void recent_add(struct recent *recent, const struct slice *slice, struct profile *named);

/* Moves the open window to the end of @unsaved and returns it, or NULL if there is none. */
const struct profile *recent_close_window(struct recent *recent);

/* Takes over a whole @window from an earlier run. */
void recent_add_unsaved(struct recent *recent, struct unsaved_window window);

/* Hands over the oldest unsaved window. If history took it, it did so before @saved. */
struct unsaved_window recent_take_oldest(struct recent *recent, struct history_mark saved);

/* Takes over @window, and puts it in the place of @count unsaved ones. */
void recent_replace(struct recent *recent, size_t first, size_t count, struct unsaved_window window);

/* For any thread. */

/* Waits for a slice that was sealed after @time. Returns false at @deadline. */
bool recent_wait(struct recent *recent, int64_t time, int64_t deadline);
int64_t recent_end(struct recent *recent);

/* Copies each window of the selected time, and returns the mark up to which history has the rest. */
struct history_mark recent_copy(struct recent *recent, const struct smol_selection *selection,
                                struct unsaved_list *copies);

/* Adds the span of each window to what @survey covers, without sorting or joining. */
void recent_add_coverage(struct recent *recent, struct history_survey *survey);

void recent_subscribe(struct recent *recent, struct subscription *subscription, int64_t duration);
void recent_unsubscribe(struct recent *recent, struct subscription *subscription);
