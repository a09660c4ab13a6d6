#include "daemon/pipeline/recent.h"

#include "daemon/threads.h"
#include "lib/profile/merge.h"
#include "lib/profile/timing.h"

void recent_deinit(struct recent *recent)
{
    profile_destroy(TAKE(recent->open));
    unsaved_list_deinit(&recent->unsaved);
}

/* However a stretch of time was cut up, it stays one span. */
static void append_slice(struct profile *to, const struct profile *slice, bool keep_times)
{
    profile_merge(to, slice, keep_times);
    struct span *last = to->spans.count > 1 ? &to->spans.items[to->spans.count - 1] : NULL;
    if (last && last[-1].end == last->start) {
        last[-1].end = last->end;
        to->spans.count--;
    }
}

static void feed_subscriptions(struct recent *recent, const struct slice *slice, const struct profile *named)
{
    size_t all_bytes = 0;
    for (struct subscription *each = recent->subscriptions; each; each = each->next) {
        if (slice->started_at >= each->from && slice->started_at <= each->until && !each->overflowed)
            append_slice(&each->profile, named, false);
        size_t bytes = profile_memory(&each->profile);
        if (bytes <= SUBSCRIPTION_BYTES && all_bytes + bytes <= ALL_SUBSCRIPTIONS_BYTES) {
            all_bytes += bytes;
        } else {
            each->overflowed = true;
            profile_deinit(&each->profile);
            profile_init(&each->profile);
        }
    }
}

void recent_add(struct recent *recent, const struct slice *slice, struct profile *named)
{
    int64_t window_start = profile_extent(recent->open ? recent->open : named).start;
    bool times_differ = false;
    vector_for_each (row, &named->rows) {
        times_differ |= row->time != window_start;
        row->time = window_start;
    }

    SCOPED_LOCK(&recent->lock);
    feed_subscriptions(recent, slice, named);
    recent->sealed_at = slice->sealed_at;
    recent->end = profile_extent(named).end;
    pthread_cond_broadcast(&recent->advanced);

    /* Rows whose time was changed can no longer be found by their index, so they need a new home. */
    if (!recent->open && (slice->ends_window || !times_differ)) {
        recent->open = named;
        return;
    }
    if (!recent->open)
        recent->open = profile_create();
    if (named->times.is_kept)
        profile_keep_times(recent->open);
    append_slice(recent->open, named, true);
    profile_destroy(named);
}

const struct profile *recent_close_window(struct recent *recent)
{
    SCOPED_LOCK(&recent->lock);
    if (recent->open)
        vector_push(&recent->unsaved, unsaved_window_adopt(recent->open));
    return TAKE(recent->open);
}

void recent_add_unsaved(struct recent *recent, struct unsaved_window window)
{
    SCOPED_LOCK(&recent->lock);
    vector_push(&recent->unsaved, window);
}

static void close_gap(struct unsaved_list *list, size_t first, size_t count)
{
    list->count -= count;
    memmove(list->items + first, list->items + first + count, (list->count - first) * sizeof(*list->items));
}

struct unsaved_window recent_take_oldest(struct recent *recent, struct history_mark saved)
{
    SCOPED_LOCK(&recent->lock);
    struct unsaved_window oldest = recent->unsaved.items[0];
    close_gap(&recent->unsaved, 0, 1);
    recent->saved = saved;
    return oldest;
}

void recent_replace(struct recent *recent, size_t first, size_t count, struct unsaved_window window)
{
    SCOPED_LOCK(&recent->lock);
    for (size_t i = first; i < first + count; i++)
        unsaved_window_deinit(&recent->unsaved.items[i]);
    recent->unsaved.items[first] = window;
    close_gap(&recent->unsaved, first + 1, count - 1);
}

bool recent_wait(struct recent *recent, int64_t time, int64_t deadline)
{
    SCOPED_LOCK(&recent->lock);
    while (recent->sealed_at <= time)
        if (!condition_wait_until(&recent->advanced, &recent->lock, deadline))
            return false;
    return true;
}

int64_t recent_end(struct recent *recent)
{
    SCOPED_LOCK(&recent->lock);
    return recent->end;
}

static void copy_window(struct unsaved_window window, const struct smol_selection *selection,
                        struct unsaved_list *copies)
{
    if (span_is_selected(window.span, selection->range))
        vector_push(copies, unsaved_window_copy(&window, selection));
}

struct history_mark recent_copy(struct recent *recent, const struct smol_selection *selection,
                                struct unsaved_list *copies)
{
    SCOPED_LOCK(&recent->lock);
    vector_for_each (window, &recent->unsaved)
        copy_window(*window, selection, copies);
    if (recent->open)
        copy_window(unsaved_window_adopt(recent->open), selection, copies);
    return recent->saved;
}

void recent_add_coverage(struct recent *recent, struct history_survey *survey)
{
    SCOPED_LOCK(&recent->lock);
    vector_for_each (window, &recent->unsaved)
        vector_push(&survey->covered, window->span);
    if (recent->open)
        vector_push(&survey->covered, profile_extent(recent->open));
}

void recent_subscribe(struct recent *recent, struct subscription *subscription, int64_t duration)
{
    SCOPED_LOCK(&recent->lock);
    subscription->from = clock_monotonic();
    subscription->until = subscription->from + duration;
    subscription->next = recent->subscriptions;
    recent->subscriptions = subscription;
}

void recent_unsubscribe(struct recent *recent, struct subscription *subscription)
{
    SCOPED_LOCK(&recent->lock);
    struct subscription **link = &recent->subscriptions;
    while (*link != subscription)
        link = &(*link)->next;
    *link = subscription->next;
}
