#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>

#include "daemon/log.h"
#include "daemon/pipeline/watchdog.h"
#include "daemon/service.h"
#include "lib/base/text.h"

enum {
    EXIT_USAGE = 2,
    MALLOC_ARENAS = 4,
    MALLOC_MMAP_THRESHOLD = 256 << 10,
};

struct daemon {
    struct service service;
    int argc;
    char **argv;
    int signal_fd;
    struct watchdog watchdog;
    bool is_watched; /* By a service manager. */
    bool reported_exit, reported_hang, reported_stall[STAGES];
};

/* Every thread inherits the mask, so only the signalfd sees these. */
static struct error *catch_signals(struct daemon *daemon)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    daemon->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return daemon->signal_fd < 0 ? error_from_errno(errno, "cannot catch signals") : NULL;
}

static void announce(struct service *service, const char *lead)
{
    struct sampler_report report = sampler_report(service->pipeline.sampler);
    const char *address = server_tcp_address(service->server);
    log_info("%ssampling %s at %lld Hz into %s, serving on %s%s%s", lead, report.target,
             (long long)report.frequency, service->state_directory, service->socket_path,
             address ? " and " : "", address ? address : "");
}

static void reload(struct daemon *daemon)
{
    sd_notify(false, "RELOADING=1");
    struct settings *settings;
    struct error *error = settings_load(daemon->argc, daemon->argv, &settings);
    if (!error)
        error = service_reload(&daemon->service, settings);
    if (error)
        log_error(error_prefix(error, "not reloaded"));
    else
        announce(&daemon->service, "reloaded: ");
    sd_notify(false, "READY=1");
}

static void check_target(struct daemon *daemon)
{
    struct sampler_report report = sampler_report(daemon->service.pipeline.sampler);
    if (report.target_exited && !daemon->reported_exit)
        log_warning(
            error_remedy(error_create("the target has exited: %s", report.target),
                         "Its history can still be queried. To follow restarts, use --unit or --comm."));
    daemon->reported_exit = report.target_exited;
}

static void log_stalls(struct daemon *daemon)
{
    SCOPED(health_deinit) struct health health;
    health_init(&health, &daemon->service.pipeline);
    for (enum stage stage = STAGE_EVENTS; stage < STAGES; stage++) {
        /* The writer logs its own failures. */
        bool stalled = stage == STAGE_DISK ? health.disk_is_hung : health.problems[stage] != NULL;
        if (stalled && !daemon->reported_stall[stage])
            log_warning(TAKE(health.problems[stage]));
        else if (!stalled && daemon->reported_stall[stage])
            log_info("%s: the stall is over", stage_name(stage));
        daemon->reported_stall[stage] = stalled;
    }
}

/* systemd's own timer cannot tell starved from hung, so the unit makes it long, and we say when. */
static void tend_watchdog(struct daemon *daemon)
{
    const char *hang = watchdog_check(&daemon->watchdog, &daemon->service.pipeline);
    if (hang && !daemon->reported_hang)
        log_error(error_remedy(error_create("%s", hang), "%s",
                               daemon->is_watched ? "systemd will restart smolderd." : "Restart smolderd."));
    daemon->reported_hang = hang;
    if (daemon->is_watched)
        sd_notify(false, hang ? "WATCHDOG=trigger" : "WATCHDOG=1");
}

/* In the unit's sandbox, the folder is a mount in a read-only tree, which only a new start can set up. */
static struct error *check_state_folder(struct service *service)
{
    struct writer_report writer = writer_report(service->pipeline.writer);
    const char *managed = getenv("STATE_DIRECTORY");
    if (!writer.is_shut_out || *writer.spool_problem || !managed ||
        !text_equals(managed, service->state_directory))
        return NULL;
    return error_remedy(error_create("exiting, so that systemd makes %s again", managed),
                        "The next start saves the windows that wait.");
}

static struct error *check(struct daemon *daemon)
{
    tend_watchdog(daemon);
    log_stalls(daemon);
    check_target(daemon);
    server_end_slow_clients(daemon->service.server);
    return check_state_folder(&daemon->service);
}

static struct error *serve(struct daemon *daemon)
{
    uint64_t limit;
    daemon->is_watched = sd_watchdog_enabled(false, &limit) > 0;
    watchdog_init(&daemon->watchdog, daemon->is_watched ? (int64_t)limit * MICROSECOND : 0);
    announce(&daemon->service, "");
    sd_notify(false, "READY=1");
    for (int64_t check_at = clock_monotonic() + daemon->watchdog.interval;;) {
        /* Only a hang-up: what the broker sends is for the collector. */
        struct pollfd waits[] = {{daemon->signal_fd, POLLIN, 0}, {daemon->service.broker.fd, 0, 0}};
        struct timespec timeout = timespec_of(check_at - clock_monotonic());
        ppoll(waits, ARRAY_LENGTH(waits), &timeout, NULL);
        for (struct signalfd_siginfo signal; read(daemon->signal_fd, &signal, sizeof(signal)) > 0;) {
            if (signal.ssi_signo != SIGHUP)
                return NULL;
            reload(daemon);
        }
        if (waits[1].revents)
            return error_remedy(error_create("the broker has died, so no more events can be opened"),
                                "Start smolderd again. systemd does so by itself.");
        if (clock_monotonic() >= check_at) {
            TRY(check(daemon));
            check_at = clock_monotonic() + daemon->watchdog.interval;
        }
    }
}

static struct error *print_about(const struct settings *settings)
{
    SCOPED(sink_deinit) struct sink output;
    sink_init_fd(&output, STDOUT_FILENO);
    if (settings->help)
        settings_write_help(&output);
    else
        sink_string(&output, "smolderd " SMOLDER_VERSION "\n");
    return sink_flush(&output, "to standard output");
}

static struct error *run(struct daemon *daemon)
{
    struct settings *settings;
    TRY(catch_signals(daemon));
    TRY(settings_load(daemon->argc, daemon->argv, &settings));
    if (settings->help || settings->version) {
        struct error *error = print_about(settings);
        settings_destroy(settings);
        return error;
    }
    struct error *error = service_start(&daemon->service, settings);
    if (!error)
        error = serve(daemon);
    sd_notify(false, "STOPPING=1");
    service_stop(&daemon->service);
    return error;
}

int main(int argc, char **argv)
{
    /* By default each connection's thread would get an arena, and keep what its largest query needed. */
    mallopt(M_ARENA_MAX, MALLOC_ARENAS);
    mallopt(M_MMAP_THRESHOLD, MALLOC_MMAP_THRESHOLD);

    struct daemon daemon = {.argc = argc, .argv = argv};
    struct error *error = run(&daemon);
    int exit_status = !error ? EXIT_SUCCESS : error->usage ? EXIT_USAGE : EXIT_FAILURE;
    log_error(error);
    return exit_status;
}
