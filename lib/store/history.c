/* The writing side of history. */
#include "lib/store/history.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/store/condense.h"
#include "lib/store/coverage.h"
#include "lib/store/retention.h"
#include "lib/store/writer.h"

enum {
    WINDOW_MAX_NODES = 65536,
    TABLES_MEMORY = 12 << 20, /* A segment is finished when its names and stacks take this much. */
    COMPACTION_MEMORY = 128 << 20,
    MAX_WARNINGS = 32,
};

struct history {
    char *path;
    int directory, lock;
    struct history_limits limits;
    struct segment_list segments;
    uint64_t last_number;
    int64_t past_end;
    VECTOR(struct error *) warnings;

    /* The open segment, which is the last one. */
    int fd; /* -1 if there is none. */
    struct smol_writer writer;
    int64_t slot; /* Which quarter of an hour it belongs to. */

    /* What the clock said at the first maintenance, and two measures of the time since. */
    int64_t first_now, first_uptime, appended;
};

static struct error *about_segment(struct error *error, const struct history *history,
                                   const struct segment *segment)
{
    return error_prefix(error, "history segment %s/%s", history->path, segment->name.text);
}

static void add_warning(struct history *history, struct error *error)
{
    if (history->warnings.count < MAX_WARNINGS)
        vector_push(&history->warnings, error);
    else
        error_destroy(error);
}

static void warn(struct history *history, const struct segment *segment, struct error *error)
{
    add_warning(history, about_segment(error, history, segment));
}

static void warn_of_damage(struct history *history, const struct segment *segment)
{
    warn(history, segment,
         error_remedy(error_create("it is damaged"),
                      "Queries use what is left of it, and other segments are unharmed. Check the disk."));
}

struct error *history_take_warning(struct history *history)
{
    if (!history->warnings.count)
        return NULL;
    struct error **items = history->warnings.items, *first = items[0];
    memmove(items, items + 1, --history->warnings.count * sizeof(*items));
    return first;
}

/* Adds all of @sink after the first @size bytes, or nothing. Returns 0 or an errno. */
static int append_whole(int fd, uint64_t size, const struct sink *sink)
{
    int code = lseek(fd, (off_t)size, SEEK_SET) < 0 ? errno : file_write_all(fd, sink->bytes, sink->length);
    if (code)
        (void)!ftruncate(fd, (off_t)size); /* If this fails too, readers skip the torn tail. */
    return code;
}

/* An end block only saves readers a scan, so nothing is lost if there is no room for it. */
static void write_end(int fd, struct segment *segment)
{
    SCOPED(sink_deinit) struct sink end;
    sink_init_memory(&end);
    smol_write_end(segment->size, segment->extent, TIER_RECORDED, &end);
    segment->finished = append_whole(fd, segment->size, &end) == 0;
    segment->size += segment->finished ? end.length : 0;
    fdatasync(fd);
}

static struct error *repair(struct history *history, struct segment *segment, const struct smol_file *file)
{
    SCOPED(block_list_deinit) struct block_list list;
    TRY(block_list_scan(&list, file));
    SCOPED_FD int fd = openat(history->directory, segment->name.text, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || ftruncate(fd, (off_t)list.sound_size) < 0)
        return error_from_errno(errno, "cannot finish it");
    segment->size = list.sound_size;
    write_end(fd, segment);
    return NULL;
}

/* Returns false if nothing is left of @segment. */
static bool recover(struct history *history, struct segment *segment)
{
    struct smol_file file;
    struct error *error = segment_inspect(segment, history->directory, &file);
    SCOPED_FD int fd = error ? -1 : file.fd;
    if (fd >= 0 && !segment->finished) {
        if (segment->damaged)
            warn_of_damage(history, segment);
        else if (segment->torn)
            warn(
                history, segment,
                error_remedy(error_create("it is damaged at its end, so that part is dropped"),
                             "A crash, a power cut or a full disk does that. Earlier windows are unharmed."));
        if (segment->extent.end)
            error = repair(history, segment, &file);
        else if (!segment->damaged)
            return unlinkat(history->directory, segment->name.text, 0) < 0;
    }
    if (error)
        warn(history, segment, error);
    return true;
}

static void make_directories(const char *path)
{
    SCOPED_FREE char *copy = string_copy(path);
    for (char *slash = copy; *slash && (slash = strchr(slash + 1, '/')) && slash[1];) {
        *slash = 0;
        mkdir(copy, 0755);
        *slash = '/';
    }
}

static struct error *open_folder(struct history *history)
{
    make_directories(history->path);
    if (mkdir(history->path, 0750) < 0 && errno != EEXIST)
        return error_from_errno(errno, "cannot create it");
    history->directory = open(history->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (history->directory < 0)
        return error_from_errno(errno, "cannot open it");
    TRY(segment_folder_lock(history->directory, &history->lock));
    unlinkat(history->directory, SEGMENT_TEMPORARY_NAME, 0);
    SCOPED(segment_list_deinit) struct segment_list found = {0};
    TRY(segment_list_read(&found, history->directory));
    vector_for_each (segment, &found) {
        if (segment->number > history->last_number)
            history->last_number = segment->number;
        if (recover(history, segment))
            vector_push(&history->segments, *segment);
        if (segment->extent.end)
            history->past_end = segment->extent.end;
    }
    return NULL;
}

struct error *history_open(const char *directory, struct history_limits limits, struct history **history)
{
    *history = memory_allocate(1, sizeof(**history));
    **history = (struct history){.path = string_copy(directory), .directory = -1, .lock = -1, .fd = -1};
    history_set_limits(*history, limits);
    struct error *error = open_folder(*history);
    if (error)
        history_close(TAKE(*history));
    return error_prefix(error, "cannot keep history in %s", directory);
}

int64_t history_past_end(const struct history *history)
{
    return history->past_end;
}

void history_set_limits(struct history *history, struct history_limits limits)
{
    history->limits = retention_fill_in_defaults(limits);
}

static struct segment *open_segment(const struct history *history)
{
    return &history->segments.items[history->segments.count - 1];
}

struct history_mark history_mark(const struct history *history)
{
    return (struct history_mark){history->last_number,
                                 history->fd >= 0 ? open_segment(history)->size : UINT64_MAX};
}

/* Whether nobody has deleted or cut the open segment. */
static bool is_as_written(const struct history *history)
{
    struct stat status;
    return fstat(history->fd, &status) == 0 && status.st_nlink &&
           (uint64_t)status.st_size == open_segment(history)->size;
}

/* Like the end block, it only saves readers work. */
static void write_sum(struct history *history, struct segment *segment)
{
    if (history->writer.size != segment->size)
        return; /* The writer has added up a window that the file lacks. */
    SCOPED(sink_deinit) struct sink sum;
    sink_init_memory(&sum);
    smol_writer_add_sum(&history->writer, &sum);
    if (sum.length && append_whole(history->fd, segment->size, &sum) == 0)
        segment->size += sum.length;
}

static void finish_segment(struct history *history)
{
    if (history->fd < 0)
        return;
    struct segment *segment = open_segment(history);
    if (!segment->size) {
        unlinkat(history->directory, segment->name.text, 0);
        history->segments.count--;
    } else if (is_as_written(history)) {
        write_sum(history, segment);
        write_end(history->fd, segment);
    }
    scope_close(&history->fd);
    smol_writer_deinit(&history->writer);
}

static void close_folder(struct history *history)
{
    finish_segment(history);
    segment_list_deinit(&history->segments);
    scope_close(&history->directory);
    scope_close(&history->lock);
}

void history_close(struct history *history)
{
    if (!history)
        return;
    close_folder(history);
    vector_for_each (warning, &history->warnings)
        error_destroy(*warning);
    vector_deinit(&history->warnings);
    free(history->path);
    free(history);
}

/* A disk that fails in any other way has not lost the file, and the next write reports it. */
static bool is_at(int fd, int directory, const char *name)
{
    struct stat held, named;
    if (fstat(fd, &held) != 0 || fstatat(directory, name, &named, 0) != 0)
        return errno != ENOENT && errno != ENOTDIR && errno != ESTALE;
    return held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

/* Names what is no longer where readers and other daemons look for it, or returns NULL. */
static const char *find_displaced(const struct history *history)
{
    if (!is_at(history->directory, AT_FDCWD, history->path))
        return "the folder";
    if (!is_at(history->lock, history->directory, SEGMENT_LOCK_NAME))
        return "the lock file in";
    if (history->fd >= 0 && !is_at(history->fd, history->directory, open_segment(history)->name.text))
        return "the open segment in";
    return NULL;
}

static struct error *keep_folder(struct history *history)
{
    const char *displaced = history_has_folder(history) ? find_displaced(history) : NULL;
    if (displaced) {
        add_warning(history, error_remedy(error_create("%s %s was deleted or replaced, so it is made again",
                                                       displaced, history->path),
                                          "History goes on from what is there now."));
        close_folder(history);
    }
    struct error *error = history_has_folder(history) ? NULL : open_folder(history);
    if (error)
        close_folder(history);
    return error_prefix(error, "cannot keep history in %s", history->path);
}

bool history_has_folder(const struct history *history)
{
    return history->directory >= 0;
}

/* A segment has no gaps and no steps of the clock, so its extent is also what it covers. */
static bool continues_segment(const struct history *history, struct span span)
{
    struct span extent = open_segment(history)->extent;
    return llabs(span.start - extent.end) <= COVERAGE_SLACK &&
           span_slot(span, SEGMENT_LENGTH) == history->slot && is_as_written(history);
}

static bool segment_is_full(const struct history *history)
{
    const struct segment *segment = open_segment(history);
    return segment->size >= retention_segment_size(history->limits) ||
           segment->extent.end - segment->extent.start >= history->limits.retain / 8 ||
           profile_memory(&history->writer.tables) >= TABLES_MEMORY;
}

/* Returns 0 or an errno. */
static int start_segment(struct history *history, struct span span)
{
    struct segment segment = segment_create(++history->last_number, span.start);
    history->fd =
        openat(history->directory, segment.name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, SEGMENT_MODE);
    if (history->fd < 0)
        return errno;
    vector_push(&history->segments, segment);
    history->slot = span_slot(span, SEGMENT_LENGTH);
    smol_writer_init(&history->writer);
    history->writer.for_history = true;
    return 0;
}

static int write_window(struct history *history, const struct profile *window)
{
    SCOPED(profile_deinit) struct profile condensed;
    profile_init(&condensed);
    if (window->stacks.nodes.count > WINDOW_MAX_NODES) {
        profile_condense(window, WINDOW_MAX_NODES, &condensed);
        window = &condensed;
    }
    SCOPED(sink_deinit) struct sink blocks;
    sink_init_memory(&blocks);
    smol_writer_add(&history->writer, window, &blocks);
    struct segment *segment = open_segment(history);
    int code = append_whole(history->fd, segment->size, &blocks);
    if (!code) {
        segment->size = history->writer.size;
        segment->extent = history->writer.extent;
    }
    /* After a failure, the writer knows names that the file lacks. */
    if (code || segment_is_full(history))
        finish_segment(history);
    return code;
}

struct error *history_append(struct history *history, const struct profile *window)
{
    struct span span = profile_extent(window);
    if (span.start <= 0 || span.end < span.start)
        return error_remedy(error_create("cannot save a window whose time makes no sense"), "Set the clock.");
    TRY(keep_folder(history));
    if (history->fd >= 0 && !continues_segment(history, span))
        finish_segment(history);
    int code = history->fd < 0 ? start_segment(history, span) : 0;
    if (!code)
        code = write_window(history, window);
    if (!code) {
        history->appended += history->first_now ? span.end - span.start : 0;
        return NULL;
    }
    struct error *error = error_from_errno(code, "cannot save a window in %s", history->path);
    if (code == ENOSPC || code == EDQUOT)
        error_remedy(error, "Free some disk space, or lower --max-disk. Older history is unharmed.");
    return error;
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

/* A segment that cannot be deleted is forgotten, so that it does not hold up the others. */
static void delete_segment(struct history *history, struct segment *segment)
{
    if (unlinkat(history->directory, segment->name.text, 0) < 0 && errno != ENOENT)
        warn(history, segment, error_from_errno(errno, "cannot delete it"));
    struct segment *end = history->segments.items + history->segments.count--;
    memmove(segment, segment + 1, (size_t)(end - segment - 1) * sizeof(*segment));
}

static bool is_out_of_room(int code)
{
    return code == ENOSPC || code == EDQUOT || code == EFBIG;
}

static struct error *compact_one(struct history *history)
{
    enum tier tier;
    struct segment *segment =
        retention_next_to_compact(&history->segments, history->fd >= 0, history->limits, &tier);
    if (!segment)
        return NULL;
    struct error *error = segment_compact(segment, history->directory, tier, COMPACTION_MEMORY);
    if (error) {
        /* In memory only: it is not tried again until a restart. A full disk is no fault of its own. */
        if (!is_out_of_room(error->code))
            segment->tier = TIER_FIVE_MINUTES;
        if (error->code == ENOENT)
            segment->size = 0;
        return about_segment(error_prefix(error, "cannot compact it"), history, segment);
    }
    if (segment->damaged)
        warn_of_damage(history, segment);
    return NULL;
}

struct error *history_maintain(struct history *history, int64_t now)
{
    now = trusted_time(history, now);
    struct error *error = compact_one(history);
    for (struct segment *segment;
         (segment = retention_next_to_delete(&history->segments, history->fd >= 0, history->limits, now));)
        delete_segment(history, segment);
    return error;
}
