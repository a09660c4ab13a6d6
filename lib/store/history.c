/* The writing side of history: a folder for each stream, under one set of limits. */
#include "lib/store/history.h"

#include <unistd.h>

#include "lib/base/scope.h"
#include "lib/store/history_folder.h"
#include "lib/store/retention.h"

struct history {
    struct history_limits limits;
    struct warning_list warnings;
    struct history_folder folders[HISTORY_STREAMS];

    /* What the clock said at the first maintenance, and two measures of the time since. */
    int64_t first_now, first_uptime, appended;
};

/* A stream that is no longer written still has to expire. The others do not depend on it. */
static struct error *open_folders(struct history *history)
{
    TRY(history_folder_open(&history->folders[HISTORY_CPU]));
    for (size_t stream = 0; stream < HISTORY_STREAMS; stream++) {
        struct history_folder *folder = &history->folders[stream];
        struct error *error = access(folder->path, F_OK) == 0 ? history_folder_open(folder) : NULL;
        if (error)
            vector_push(&history->warnings, error);
    }
    return NULL;
}

struct error *history_open(const char *directory, struct history_limits limits, struct history **history)
{
    struct history *created = memory_allocate(1, sizeof(*created));
    history_set_limits(created, limits);
    for (size_t stream = 0; stream < HISTORY_STREAMS; stream++)
        history_folder_init(&created->folders[stream], history_stream_path(directory, stream),
                            &created->limits, &created->warnings);
    struct error *error = open_folders(created);
    if (error)
        history_close(TAKE(created));
    *history = created;
    return error;
}

void history_close(struct history *history)
{
    if (!history)
        return;
    /* The outermost lock goes last. */
    for (size_t stream = HISTORY_STREAMS; stream-- > 0;)
        history_folder_deinit(&history->folders[stream]);
    vector_for_each (warning, &history->warnings)
        error_destroy(*warning);
    vector_deinit(&history->warnings);
    free(history);
}

struct error *history_take_warning(struct history *history)
{
    if (!history->warnings.count)
        return NULL;
    struct error **items = history->warnings.items, *first = items[0];
    memmove(items, items + 1, --history->warnings.count * sizeof(*items));
    return first;
}

int64_t history_past_end(const struct history *history, enum history_stream stream)
{
    return history->folders[stream].past_end;
}

void history_set_limits(struct history *history, struct history_limits limits)
{
    history->limits = retention_fill_in_defaults(limits);
}

struct history_mark history_mark(const struct history *history, enum history_stream stream)
{
    return history_folder_mark(&history->folders[stream]);
}

bool history_has_folder(const struct history *history)
{
    return history_folder_is_open(&history->folders[HISTORY_CPU]);
}

/* The folder of CPU time holds the others, and its lock is the one that every daemon asks for. */
static struct error *keep_folder(struct history *history, enum history_stream stream)
{
    if (history_folder_close_if_displaced(&history->folders[HISTORY_CPU]))
        for (size_t other = 0; other < HISTORY_STREAMS; other++)
            history_folder_close(&history->folders[other]);
    if (!history_has_folder(history))
        TRY(open_folders(history));
    if (stream != HISTORY_CPU)
        history_folder_close_if_displaced(&history->folders[stream]);
    return history_folder_open(&history->folders[stream]);
}

struct error *history_append(struct history *history, const struct profile *window)
{
    struct span span = profile_extent(window);
    if (span.start <= 0 || span.end < span.start)
        return error_remedy(error_create("cannot save a window whose time makes no sense"), "Set the clock.");
    enum history_stream stream = history_stream_of(window);
    TRY(keep_folder(history, stream));
    TRY(history_folder_append(&history->folders[stream], window));
    if (stream == HISTORY_CPU && history->first_now)
        history->appended += span.end - span.start;
    return NULL;
}

/* A clock that jumps ahead may well be wrong, and must not expire everything. */
static int64_t trusted_time(struct history *history, int64_t now)
{
    int64_t uptime = clock_read(CLOCK_BOOTTIME);
    if (!history->first_now) {
        history->first_now = now;
        history->first_uptime = uptime;
    }
    int64_t elapsed = uptime - history->first_uptime;
    elapsed = history->appended > elapsed ? history->appended : elapsed;
    return now - history->first_now > elapsed ? history->first_now + elapsed : now;
}

static uint64_t total_size(const struct history *history)
{
    uint64_t size = 0;
    for (size_t stream = 0; stream < HISTORY_STREAMS; stream++)
        vector_for_each (segment, &history->folders[stream].segments)
            size += segment->size;
    return size;
}

/* So that all streams reach back equally far. The latest segment of CPU time stays, as does any open one. */
static struct history_folder *find_oldest(struct history *history)
{
    struct history_folder *oldest = NULL;
    for (size_t stream = 0; stream < HISTORY_STREAMS; stream++) {
        struct history_folder *folder = &history->folders[stream];
        size_t kept = folder->fd >= 0 || stream == HISTORY_CPU;
        if (folder->segments.count > kept &&
            (!oldest || folder->segments.items->extent.end <= oldest->segments.items->extent.end))
            oldest = folder;
    }
    return oldest;
}

struct error *history_maintain(struct history *history, int64_t now)
{
    now = trusted_time(history, now);
    struct error *first_error = NULL;
    for (size_t stream = 0; stream < HISTORY_STREAMS; stream++) {
        struct history_folder *folder = &history->folders[stream];
        struct error *error = history_folder_compact(folder, total_size(history));
        if (first_error)
            error_destroy(error);
        else
            first_error = error;
        for (struct segment *segment;
             (segment = retention_next_to_expire(&folder->segments, folder->fd >= 0, history->limits, now));)
            history_folder_delete(folder, segment);
    }
    for (struct history_folder *oldest;
         retention_is_full(total_size(history), history->limits) && (oldest = find_oldest(history));)
        history_folder_delete(oldest, oldest->segments.items);
    return first_error;
}
