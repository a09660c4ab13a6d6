#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "cli/commands.h"
#include "cli/io/input.h"
#include "cli/top/feed.h"
#include "cli/top/hot_list.h"
#include "cli/top/screen.h"
#include "cli/usage.h"
#include "lib/base/scope.h"
#include "lib/base/units.h"
#include "render/heading.h"
#include "render/quality_report.h"

#define DEFAULT_INTERVAL (2 * SECOND)

enum {
    PRINTED_ROWS = 20
};

static const char usage[] =
    "Usage: smolder top [TARGET | FILE] [--interval DURATION] [VIEW]\n\n"
    "Shows the hot functions as they are now, or browses a file. It uses the daemon if one is\n"
    "running, and otherwise, or with -F, samples by itself. When piped, it prints a table at each interval.";

struct top {
    struct feed_options options;
    int64_t iterations;
    struct view view;
    struct feed feed;
    struct screen *screen;
    struct profile profiles[2]; /* The screen borrows one while the other is read. */
    size_t current;
    int signal_fd;
};

static struct error *set_count(void *field, const char *value)
{
    return parse_integer(value, 1, INT32_MAX, field);
}

static const struct option_spec top_option_specs[] = {
    {"interval", 0, "DURATION", "Time between refreshes (default 2s)", option_set_duration,
     offsetof(struct top, options.interval)},
    {"iterations", 'n', "COUNT", "End after this many refreshes", set_count,
     offsetof(struct top, iterations)},
    {0},
};

static void top_deinit(struct top *top)
{
    screen_destroy(top->screen);
    feed_deinit(&top->feed);
    for (size_t i = 0; i < ARRAY_LENGTH(top->profiles); i++)
        profile_deinit(&top->profiles[i]);
    view_deinit(&top->view);
    target_deinit(&top->options.target);
    input_options_deinit(&top->options.input);
    scope_close(&top->signal_fd);
}

static struct error *print_table(const struct profile *profile, const struct view *view)
{
    SCOPED(view_result_deinit) struct view_result shown = {0};
    TRY(view_display(view, profile, &shown));
    SCOPED(hot_list_deinit) struct hot_list list;
    hot_list_init(&list, &shown.profile, &(struct hot_query){.short_names = view->names != VIEW_NAMES_FULL});
    SCOPED(sink_deinit) struct sink sink;
    sink_init_fd(&sink, STDOUT_FILENO);
    SCOPED(heading_deinit) struct heading heading;
    heading_init(&heading, &shown.profile, &(struct drawing){0});
    sink_printf(&sink, "%s%s", heading.subject, *heading.subject ? "\n" : "");
    if (*heading.counts) {
        hot_list_write_load(&shown.profile, &sink);
        sink_printf(&sink, "%s\n", heading.counts);
    }
    quality_report_write_caveats(profile, &sink);
    for (size_t line = 0; line <= list.entries.count && line <= PRINTED_ROWS; line++) {
        hot_list_write_line(&list, line ? &list.entries.items[line - 1] : NULL, 0, &sink);
        sink_byte(&sink, '\n');
    }
    sink_byte(&sink, '\n');
    return sink_flush(&sink, "to standard output");
}

static struct error *refresh_profile(struct top *top)
{
    struct profile *profile = &top->profiles[!top->current];
    profile_deinit(profile);
    profile_init(profile);
    struct error *error = feed_read(&top->feed, profile);
    if (!top->screen)
        return error ? error : print_table(profile, &top->view);
    /* A daemon that restarts is back in a moment, and its trouble shows in the status line. */
    if (error)
        screen_show(top->screen, NULL, error->message);
    else if (!screen_is_paused(top->screen))
        screen_show(top->screen, profile, top->feed.ended ? "The target has exited. Press q to quit." : NULL);
    top->current ^= !error && !screen_is_paused(top->screen);
    error_destroy(error);
    return NULL;
}

/* A file is read first, so that its warnings and errors are not wiped off the terminal. */
static struct error *open_screen(struct top *top)
{
    struct profile *profile = top->options.file ? &top->profiles[top->current] : NULL;
    if (profile) {
        profile_init(profile);
        TRY(feed_read(&top->feed, profile));
        TRY(view_check(&top->view, profile));
    }
    TRY(screen_create(&top->view, &top->screen));
    screen_show(top->screen, profile, NULL);
    return NULL;
}

static struct error *run(struct top *top)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    top->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    TRY(feed_init(&top->feed, &top->options, &top->view));
    if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO))
        TRY(open_screen(top));
    if (top->signal_fd >= 0 && !top->options.file)
        sigprocmask(SIG_BLOCK, &signals, NULL);

    for (int64_t done = 0;
         (top->screen || !top->feed.ended) && (!top->iterations || done < top->iterations);) {
        struct pollfd waits[] = {{top->signal_fd, POLLIN, 0},
                                 {top->screen ? STDIN_FILENO : -1, POLLIN, 0},
                                 {feed_fd(&top->feed), POLLIN, 0}};
        /* A change of the terminal's size interrupts this, and then comes as a key. */
        poll(waits, ARRAY_LENGTH(waits), -1);
        if (waits[0].revents || (waits[1].revents & ~POLLIN) ||
            (top->screen && !screen_read_keys(top->screen)))
            break;
        if (waits[2].revents) {
            TRY(refresh_profile(top));
            done++;
        }
    }
    return NULL;
}

struct error *command_top(int argc, char **argv, int *exit_status)
{
    (void)exit_status;
    SCOPED(top_deinit)
    struct top top = {.options.interval = DEFAULT_INTERVAL, .view.any_label = true, .signal_fd = -1};
    const struct option_group groups[] = {
        {"Refreshing", top_option_specs, &top, false},
        {"Target", target_option_specs, &top.options.target, false},
        {"Kind", fetch_kind_option_specs, &top.options.kind, false},
        {"Source", client_option_specs, &top.options.source.client, false},
        {NULL, sampling_option_specs, &top.options.sampling, false},
        {"Files", input_option_specs, &top.options.input, false},
        {"View", view_option_specs, &top.view, false},
        {0},
    };
    SCOPED(command_line_deinit) struct command_line line = {.groups = groups};
    TRY(usage_parse(&line, usage, argc, argv));
    if (line.help)
        return NULL;
    if (line.operands.count > 1)
        return error_remedy(error_usage("top browses one file"),
                            "Join several first: smolder render A B -o both.smol");
    top.options.file = line.operands.items[0];
    TRY(fetch_kind_check(top.options.kind));
    if (top.options.file && (top.options.kind.off_cpu || top.options.kind.wall))
        return error_remedy(error_usage("--off-cpu and --wall do not apply to a file"),
                            "A file is shown as the kind that was recorded.");
    return run(&top);
}
