#include "daemon/pipeline/backlog.h"

#include "daemon/pipeline/spool.h"
#include "lib/base/scope.h"
#include "lib/profile/merge.h"
#include "lib/profile/quality.h"

void backlog_deinit(struct backlog *backlog)
{
    vector_deinit(&backlog->files);
}

struct error *backlog_restore(struct backlog *backlog, int64_t saved_until)
{
    SCOPED(id_list_deinit) struct id_list numbers = {0};
    TRY(spool_list(backlog->spool, &numbers));
    struct error *first_problem = NULL;
    int64_t previous_end = saved_until;
    vector_for_each (number, &numbers) {
        struct unsaved_window window = {0};
        struct error *problem = spool_read(backlog->spool, *number, &window);
        /* A kill may have come between saving or joining a window and removing its file. */
        if (problem || window.span.end == previous_end) {
            spool_remove(backlog->spool, *number);
            unsaved_window_deinit(&window);
        } else {
            previous_end = window.span.end;
            recent_add_unsaved(backlog->recent, window);
            vector_push(&backlog->files, ((struct backlog_file){*number, true, true}));
        }
        if (first_problem)
            error_destroy(problem);
        else
            first_problem = error_prefix(problem, "an unsaved window is lost");
    }
    return first_problem;
}

const struct profile *backlog_add_open_window(struct backlog *backlog)
{
    size_t count = backlog->files.count;
    struct backlog_file file = {.number = count ? backlog->files.items[count - 1].number + 1 : 1};
    vector_push(&backlog->files, file);
    return recent_close_window(backlog->recent);
}

static void remove_file(struct backlog *backlog, size_t position)
{
    struct backlog_file *file = &backlog->files.items[position];
    if (file->exists)
        spool_remove(backlog->spool, file->number);
    memmove(file, file + 1, (--backlog->files.count - position) * sizeof(*file));
}

struct unsaved_window backlog_take_oldest(struct backlog *backlog, struct history_mark mark)
{
    remove_file(backlog, 0);
    return recent_take_oldest(backlog->recent, mark);
}

static const struct unsaved_window *packed_window(struct backlog *backlog, size_t position)
{
    const struct unsaved_window *window = &backlog->recent->unsaved.items[position];
    if (window->profile)
        recent_replace(backlog->recent, position, 1, unsaved_window_pack(window->profile));
    return window;
}

static struct error *update_file(struct backlog *backlog, size_t position)
{
    struct backlog_file *file = &backlog->files.items[position];
    if (!file->is_current)
        TRY(spool_write(backlog->spool, file->number, packed_window(backlog, position)));
    file->exists = file->is_current = true;
    return NULL;
}

struct error *backlog_spool(struct backlog *backlog)
{
    for (size_t position = 0; position < backlog->files.count; position++)
        TRY(update_file(backlog, position));
    return NULL;
}

static void write_off(struct backlog *backlog, size_t position, const char *cause, struct backlog_loss *loss)
{
    SCOPED(profile_deinit) struct profile scratch;
    SCOPED(profile_deinit) struct profile record;
    profile_init(&scratch);
    profile_init(&record);
    const struct profile *window = unsaved_window_unpack(&backlog->recent->unsaved.items[position], &scratch);
    profile_write_off(&record, window, cause, "Give --state-dir a disk that has room and can be written.");
    loss->windows++;
    loss->samples += record.quality[QUALITY_LOST] - window->quality[QUALITY_LOST];
    loss->cpu_time += window->audit.sampled;
    recent_replace(backlog->recent, position, 1, unsaved_window_pack(&record));
    backlog->files.items[position].is_current = false;
}

static struct span joint_span(const struct unsaved_window *pair)
{
    struct span first = pair[0].span, second = pair[1].span;
    return (struct span){first.start < second.start ? first.start : second.start,
                         first.end > second.end ? first.end : second.end};
}

static int64_t joint_length(const struct unsaved_window *pair)
{
    struct span span = joint_span(pair);
    return span.end - span.start;
}

static void merge_header(struct profile *to, const struct unsaved_window *window)
{
    SCOPED(profile_deinit) struct profile scratch;
    profile_init(&scratch);
    profile_merge_header(to, unsaved_window_unpack(window, &scratch));
}

/* The shortest pair, which keeps the time of a loss as exact as it can be, and leaves gaps for last. */
static void join_two(struct backlog *backlog, size_t among_first)
{
    const struct unsaved_window *windows = backlog->recent->unsaved.items;
    size_t best = 0;
    for (size_t position = 1; position + 1 < among_first; position++)
        if (joint_length(windows + position) < joint_length(windows + best))
            best = position;
    SCOPED(profile_deinit) struct profile joined;
    profile_init(&joined);
    merge_header(&joined, &windows[best]);
    merge_header(&joined, &windows[best + 1]);
    joined.spans.count = 0;
    profile_add_span(&joined, joint_span(windows + best));
    recent_replace(backlog->recent, best, 2, unsaved_window_pack(&joined));
    backlog->files.items[best].is_current = false;
    error_destroy(update_file(backlog, best)); /* backlog_spool() tries again, and reports. */
    remove_file(backlog, best + 1);
}

struct backlog_loss backlog_trim(struct backlog *backlog, const char *cause)
{
    const struct unsaved_list *windows = &backlog->recent->unsaved;
    size_t first_kept = windows->count;
    for (size_t bytes = 0; first_kept; first_kept--)
        if ((bytes += packed_window(backlog, first_kept - 1)->size + BACKLOG_FILE_OVERHEAD) >
            backlog->limits.bytes)
            break;
    struct backlog_loss loss = {0};
    for (size_t position = 0; position < first_kept; position++)
        if (windows->items[position].has_rows)
            write_off(backlog, position, cause, &loss);
    for (; first_kept > backlog->limits.write_offs; first_kept--)
        join_two(backlog, first_kept);
    return loss;
}
