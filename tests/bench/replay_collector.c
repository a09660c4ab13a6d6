/*
 * usage: replay_collector FOLDER COMMAND...
 *
 * What the daemon's pipeline costs on 64 busy CPUs. It samples COMMAND, which must run for long enough,
 * until it has as many samples as 64 CPUs give in one window. It then replays them for several windows
 * as the work of 64 processes: each gets every fork, exec, mmap and exit, and its share of the samples.
 * Windows are named and saved in FOLDER. The result is JSON.
 */
#include <linux/perf_event.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "lib/base/json.h"
#include "lib/base/scope.h"
#include "lib/collect/cpu_time.h"
#include "lib/source/perf/source.h"
#include "lib/source/replay.h"
#include "lib/store/history.h"

#define WINDOW (10 * SECOND)

enum {
    CPUS = 64,
    RATE = 99,
    CAPTURE_RATE = 2999,
    WINDOW_SAMPLES = CPUS * RATE * 10,
    DRAIN_SAMPLES = WINDOW_SAMPLES / 100, /* A tenth of a second's worth. */
    WINDOWS = 6,
    PID_STRIDE = 1 << 22, /* Above every real pid. */
};

struct capture {
    struct replay replay;
    size_t samples;
};

struct costs {
    int64_t collecting, naming, saving, longest_drain;
    uint64_t quality[QUALITY_COUNTERS];
};

static void keep_event(void *context, const struct event *event)
{
    struct capture *capture = context;
    /* Losses here come from the capture's high rate, and are no part of the load. */
    if (capture->samples == WINDOW_SAMPLES || event->type == EVENT_LOST || event->type == EVENT_THROTTLED)
        return;
    capture->samples += event->type == EVENT_SAMPLE;
    replay_add(&capture->replay, event);
}

static struct error *sample_process(pid_t pid, struct capture *capture)
{
    struct merge *merge;
    TRY(merge_create(&merge));
    struct perf_source_options options = {
        .sampling = {.type = PERF_TYPE_SOFTWARE,
                     .config = PERF_COUNT_SW_CPU_CLOCK,
                     .period = SECOND / CAPTURE_RATE,
                     .rate = CAPTURE_RATE,
                     .register_mask = unwinder_register_mask(),
                     .copy_stack = true,
                     .follow_threads = true,
                     .follow_children = true,
                     .start_at_exec = true},
        .cpus = &(struct id_list){0},
        .cgroup_fd = -1,
        .merge = merge,
        .handler = {keep_event, capture},
    };
    capture->replay.register_count = (size_t)__builtin_popcountll(unwinder_register_mask());
    struct perf_source *source;
    TRY(perf_source_create(&options, &source));
    struct error *error = perf_source_add_thread(source, pid, false);
    kill(pid, SIGCONT);
    while (!error && capture->samples < WINDOW_SAMPLES) {
        if (waitpid(pid, NULL, WNOHANG) == pid)
            error = error_create("the command ended too soon");
        poll(NULL, 0, 5);
        merge_emit(merge);
    }
    perf_source_destroy(source);
    merge_destroy(merge);
    return error;
}

static struct error *sample_command(char **command, struct capture *capture)
{
    pid_t pid = fork();
    if (pid < 0)
        return error_create("cannot fork");
    if (pid == 0) {
        setpgid(0, 0);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        raise(SIGSTOP);
        execvp(command[0], command);
        _exit(127);
    }
    waitpid(pid, NULL, WUNTRACED);
    struct error *error = sample_process(pid, capture);
    kill(-pid, SIGKILL);
    waitpid(pid, NULL, 0);
    return error;
}

static void emit_as(struct event event, int process, struct event_handler handler)
{
    event.pid += process * PID_STRIDE;
    event.tid += process * PID_STRIDE;
    if (event.type == EVENT_FORK) {
        event.parent.pid += process * PID_STRIDE;
        event.parent.tid += process * PID_STRIDE;
    }
    handler.handle(handler.context, &event);
}

static int64_t cpu_time(void)
{
    return clock_read(CLOCK_PROCESS_CPUTIME_ID);
}

static void replay_window(const struct replay *replay, struct cpu_time *clock, int64_t start,
                          struct costs *costs)
{
    struct event_handler handler = cpu_time_handler(clock);
    int64_t drain_began = cpu_time();
    int samples = 0;
    vector_for_each (captured, &replay->events) {
        struct event event = *captured;
        event.time = start + WINDOW / WINDOW_SAMPLES * samples;
        if (event.type != EVENT_SAMPLE) {
            for (int process = 0; process < CPUS; process++)
                emit_as(event, process, handler);
            continue;
        }
        event.cpu = (samples + samples / (WINDOW_SAMPLES / 4)) % CPUS;
        event.sample.period = SECOND / RATE;
        emit_as(event, samples++ % CPUS, handler);
        if (samples % (WINDOW_SAMPLES / 10) == 0)
            collector_sweep(clock->collector, event.time);
        if (samples % DRAIN_SAMPLES == 0) {
            int64_t now = cpu_time();
            if (now - drain_began > costs->longest_drain)
                costs->longest_drain = now - drain_began;
            drain_began = now;
        }
    }
}

static struct error *run_window(const struct replay *replay, struct cpu_time *clock,
                                struct symbolizer *symbolizer, struct history *history, int64_t start,
                                struct costs *costs)
{
    int64_t began = cpu_time();
    replay_window(replay, clock, start, costs);
    struct window *window = collector_seal(clock->stream, (struct span){start, start + WINDOW});
    int64_t collected = cpu_time();
    SCOPED(profile_deinit) struct profile profile;
    profile_init(&profile);
    window_resolve(window, symbolizer, &profile);
    window_destroy(window);
    int64_t named = cpu_time();
    TRY(history_append(history, &profile));
    costs->collecting += collected - began;
    costs->naming += named - collected;
    costs->saving += cpu_time() - named;
    for (size_t counter = 0; counter < QUALITY_COUNTERS; counter++)
        costs->quality[counter] += profile.quality[counter];
    return NULL;
}

static void report(struct json *json, const char *key, const struct costs *costs, int windows)
{
    double length = (double)(windows * WINDOW);
    json_begin_object(json, key);
    json_number(json, "collecting", (double)costs->collecting / length);
    json_number(json, "naming", (double)costs->naming / length);
    json_number(json, "saving", (double)costs->saving / length);
    json_number(json, "longest_drain", (double)costs->longest_drain / SECOND);
    json_number(json, "replayed", (double)windows * WINDOW_SAMPLES);
    json_number(json, "kept", (double)costs->quality[QUALITY_SAMPLES]);
    json_number(json, "truncated", (double)costs->quality[QUALITY_TRUNCATED]);
    json_end_object(json);
}

static struct error *measure(const struct replay *replay, struct history *history)
{
    struct symbolizer *symbolizer;
    TRY(symbolizer_create(&(struct symbolizer_options){0}, &symbolizer));
    struct collector *collector =
        collector_create(&(struct collector_options){.filter = {.everything = true}});
    struct cpu_time clock = cpu_time_start(collector, SECOND / RATE);
    struct costs first = {0}, later = {0};
    struct error *error = NULL;
    int64_t start = clock_realtime();
    for (int i = 0; !error && i < WINDOWS; i++)
        error = run_window(replay, &clock, symbolizer, history, start + i * WINDOW, i ? &later : &first);
    collector_destroy(collector);
    symbolizer_destroy(symbolizer);
    TRY(error);

    SCOPED(sink_deinit) struct sink sink;
    sink_init_fd(&sink, STDOUT_FILENO);
    struct json json = {.sink = &sink};
    json_begin_object(&json, NULL);
    report(&json, "first", &first, 1);
    report(&json, "later", &later, WINDOWS - 1);
    json_end_object(&json);
    return sink_flush(&sink, "to standard output");
}

static struct error *run(int argc, char **argv)
{
    if (argc < 3)
        return error_usage("usage: replay_collector FOLDER COMMAND...");
    struct history *history;
    TRY(history_open(argv[1], (struct history_limits){0}, &history));
    struct capture capture = {0};
    struct error *error = sample_command(argv + 2, &capture);
    error = error ? error : measure(&capture.replay, history);
    replay_deinit(&capture.replay);
    history_close(history);
    return error;
}

int main(int argc, char **argv)
{
    struct error *error = run(argc, argv);
    if (!error)
        return EXIT_SUCCESS;
    error_print(error, "replay_collector", stderr);
    error_destroy(error);
    return EXIT_FAILURE;
}
