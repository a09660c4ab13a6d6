#include "cli/top/feed.h"

#include <errno.h>
#include <sys/timerfd.h>

#include "cli/io/input.h"
#include "cli/io/target_filter.h"
#include "lib/base/scope.h"

static struct error *filter_by_ids(const struct option_group *groups, const char *option,
                                   const struct id_list *ids)
{
    vector_for_each (id, ids) {
        SCOPED_FREE char *text = string_format("%d", *id);
        TRY(options_set(groups, option, text));
    }
    return NULL;
}

static struct error *filter_by_target(const struct target *target, struct view *view)
{
    const struct option_group groups[] = {{.specs = target_filter_option_specs, .settings = view}, {0}};
    view->children = !target->no_children;
    TRY(filter_by_ids(groups, "pid", &target->pids));
    TRY(filter_by_ids(groups, "tid", &target->tids));
    TRY(filter_by_ids(groups, "cpu", &target->cpus));
    vector_for_each (name, &target->names)
        TRY(options_set(groups, "comm", *name));
    const char *const cgroups[][2] = {
        {"cgroup", target->cgroup}, {"unit", target->unit}, {"container", target->container}};
    for (size_t i = 0; i < ARRAY_LENGTH(cgroups); i++)
        if (cgroups[i][1])
            TRY(options_set(groups, cgroups[i][0], cgroups[i][1]));
    return NULL;
}

/* A daemon that was named has to answer. One at the usual place is only a way to save work. */
static struct error *find_daemon(const struct feed_options *options, bool *found)
{
    const struct client *client = &options->source.client;
    struct http_reply reply;
    *found = false;
    if (!client->socket_path &&
        (options->sampling.frequency || access(client_socket_path(client), W_OK) != 0))
        return NULL;
    /* Not /healthz: a daemon whose disk is full still has samples to show. */
    struct error *error = client_get(client, "/", &reply);
    *found = !error;
    if (*found)
        http_reply_deinit(&reply);
    if (!client->socket_path)
        error_destroy(TAKE(error));
    return error;
}

struct error *feed_init(struct feed *feed, const struct feed_options *options, struct view *view)
{
    *feed = (struct feed){.options = options, .timer_fd = -1};
    bool has_daemon = false;
    if (!options->file)
        TRY(find_daemon(options, &has_daemon));
    if (!options->file && !has_daemon) {
        TRY(symbolizer_create(&options->input.symbols, &feed->symbolizer));
        feed->kind_options =
            (struct kind_options){.off_cpu = options->kind.off_cpu, .wall = options->kind.wall};
        struct recorder_options recorder = {
            .target = &options->target, .sampling = options->sampling, .kind_options = &feed->kind_options};
        TRY(kind_choose(&feed->kind_options, &recorder.kinds[0]));
        return live_sampler_create(&recorder, options->interval, &feed->sampler);
    }
    struct itimerspec ticks = {{options->interval / SECOND, options->interval % SECOND}, {0, 1}};
    feed->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (feed->timer_fd < 0 || timerfd_settime(feed->timer_fd, 0, &ticks, NULL) != 0)
        return error_from_errno(errno, "cannot start a timer");
    return filter_by_target(&options->target, view);
}

void feed_deinit(struct feed *feed)
{
    if (!feed->options)
        return;
    live_sampler_destroy(feed->sampler);
    if (feed->symbolizer)
        symbolizer_destroy(feed->symbolizer);
    scope_close(&feed->timer_fd);
}

int feed_fd(const struct feed *feed)
{
    return feed->ended ? -1 : feed->sampler ? live_sampler_fd(feed->sampler) : feed->timer_fd;
}

struct error *feed_read(struct feed *feed, struct profile *profile)
{
    const struct feed_options *options = feed->options;
    if (options->file) {
        feed->ended = true;
        return input_read(&options->input, &options->file, 1, profile);
    }
    if (feed->sampler) {
        struct window *window = live_sampler_take(feed->sampler, &feed->ended);
        if (window)
            window_resolve(window, feed->symbolizer, profile);
        window_destroy(window);
        return NULL;
    }
    uint64_t ticks;
    if (read(feed->timer_fd, &ticks, sizeof(ticks)) < 0)
        return error_from_errno(errno, "cannot read the timer");
    int64_t now = clock_realtime();
    return fetch_range_of_kind(&options->source, options->kind,
                               (struct smol_selection){.range = {now - options->interval, now}}, profile);
}
