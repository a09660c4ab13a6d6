#include "cli/io/fetch.h"

#include <errno.h>

#include "cli/usage.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/base/time_range.h"
#include "lib/store/coverage.h"
#include "lib/store/wall.h"

const struct option_spec fetch_option_specs[] = {
    {"state-dir", 0, "DIR", "Read the history in this folder, with no daemon", option_set_string,
     offsetof(struct fetch_source, state_directory)},
    {0},
};

const struct option_spec fetch_kind_option_specs[] = {
    {"off-cpu", 0, NULL, "Time spent blocked or waiting to run", option_set_flag,
     offsetof(struct fetch_kind, off_cpu)},
    {"wall", 0, NULL, "Time on and off the CPU together", option_set_flag, offsetof(struct fetch_kind, wall)},
    {0},
};

struct error *fetch_kind_check(struct fetch_kind kind)
{
    return kind.off_cpu && kind.wall
               ? error_remedy(error_usage("--off-cpu and --wall ask for different profiles"),
                              "Choose one of them.")
               : NULL;
}

static void write_labels(const struct view *view, struct sink *target)
{
    const char *lead = "&labels=";
    for (const char *const *key = view_recorded_keys; *key; key++)
        if (view_needs_label(view, *key)) {
            sink_printf(target, "%s%s", lead, *key);
            lead = ",";
        }
}

static char *build_target(const struct smol_selection *selection, bool is_wall, bool is_for_older_daemon)
{
    struct sink target;
    sink_init_memory(&target);
    sink_printf(&target, "/v1/profile?since=%s&until=%s&format=smol&idle=1",
                format_epoch_time(selection->range.start).text, format_epoch_time(selection->range.end).text);
    if (selection->stream != HISTORY_CPU)
        sink_printf(&target, "&kind=%s", is_wall ? "wall" : history_stream_kind(selection->stream));
    if (selection->keep_times)
        sink_string(&target, "&flamechart=1");
    if (selection->totals_only)
        sink_string(&target, "&totals=1");
    if (is_for_older_daemon)
        return sink_take(&target, NULL);
    sink_printf(&target, "&exact=%d&times=%d", selection->exact, selection->sample_times);
    if (selection->labels_for)
        write_labels(selection->labels_for, &target);
    return sink_take(&target, NULL);
}

/* An older daemon gives whole windows, and with all their labels, since it refuses those that it lacks. */
static struct error *get_profile(const struct client *client, const struct smol_selection *selection,
                                 bool is_wall, struct http_reply *reply)
{
    SCOPED_FREE char *target = build_target(selection, is_wall, false);
    struct error *error = client_get(client, target, reply);
    if (!error || !text_starts_with(error->message, "unknown option 'exact'"))
        return error;
    error_destroy(error);
    SCOPED_FREE char *plain = build_target(selection, is_wall, true);
    return client_get(client, plain, reply);
}

static struct error *ask_daemon(const struct client *client, const struct smol_selection *selection,
                                bool is_wall, struct profile *profile)
{
    struct http_reply reply;
    struct error *error = get_profile(client, selection, is_wall, &reply);
    if (error && error->code == ENOENT)
        return error_remedy(error, "%s\nTo read saved history without it, add --state-dir %s", error->remedy,
                            HISTORY_DEFAULT_DIRECTORY);
    if (error && selection->stream != HISTORY_CPU && text_equals(error->message, "unknown option 'kind'")) {
        error_destroy(error);
        error = error_remedy(error_create("the running smolderd is older, and keeps only CPU time"),
                             "Restart it after an upgrade: sudo systemctl restart smolder");
        error->code = ENODATA;
    }
    TRY(error);
    struct smol_selection whole = *selection;
    whole.range = (struct span){0};
    error = smol_read(reply.body, reply.size, "the daemon's answer", &whole, profile);
    http_reply_deinit(&reply);
    return error;
}

static void print_damage(const struct profile *profile)
{
    vector_for_each (note, &profile->notes)
        warning_print(smol_damage_warning(profile, note));
}

static struct error *read_stream(void *directory, const struct smol_selection *selection,
                                 struct profile *profile)
{
    return history_read(directory, selection, profile);
}

static struct error *read_folder(const char *directory, const struct smol_selection *selection, bool is_wall,
                                 struct profile *profile)
{
    TRY(is_wall ? wall_read((struct stream_reader){read_stream, (void *)directory}, *selection, profile)
                : history_read(directory, selection, profile));
    if (profile->spans.count)
        return NULL;
    print_damage(profile);
    SCOPED(history_survey_deinit) struct history_survey survey;
    TRY(history_survey_stream(directory, selection->stream, &survey));
    return history_check_coverage(profile, selection->range, 0, &survey);
}

static struct error *fetch(const struct fetch_source *source, const struct smol_selection *selection,
                           bool is_wall, struct profile *profile)
{
    return source->state_directory ? read_folder(source->state_directory, selection, is_wall, profile)
                                   : ask_daemon(&source->client, selection, is_wall, profile);
}

struct error *fetch_range(const struct fetch_source *source, const struct smol_selection *selection,
                          struct profile *profile)
{
    return fetch(source, selection, false, profile);
}

struct error *fetch_range_of_kind(const struct fetch_source *source, struct fetch_kind kind,
                                  struct smol_selection selection, struct profile *profile)
{
    selection.stream = kind.off_cpu || kind.wall ? HISTORY_WAITS : HISTORY_CPU;
    return fetch(source, &selection, kind.wall, profile);
}

void fetch_print_warnings(const struct profile *profile, struct span range, int64_t now)
{
    print_damage(profile);
    warning_print(history_check_coverage(profile, range, now, NULL));
}
