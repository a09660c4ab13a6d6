#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>

#include "daemon/log.h"
#include "daemon/server.h"
#include "daemon/threads.h"

#define CHECK_INTERVAL (5 * SECOND)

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
    int64_t last_progress;
    bool reported_exit;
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
    struct sampler_report report = sampler_report(service->sampler);
    log_info("%ssampling %s at %lld Hz into %s, serving on %s%s%s", lead, report.target,
             (long long)report.frequency, service->state_directory, service->socket_path,
             service->tcp_address ? " and " : "", service->tcp_address ? service->tcp_address : "");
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

static void check_progress(struct daemon *daemon)
{
    struct sampler_report report = sampler_report(daemon->service.sampler);
    if (report.polled_at != daemon->last_progress)
        sd_notify(false, "WATCHDOG=1");
    daemon->last_progress = report.polled_at;
    server_end_slow_clients(daemon->service.server);
    if (report.target_exited && !daemon->reported_exit)
        log_warning(
            error_remedy(error_create("the target has exited: %s", report.target),
                         "Its history can still be queried. To follow restarts, use --unit or --comm."));
    daemon->reported_exit = report.target_exited;
}

static int64_t check_interval(void)
{
    uint64_t microseconds;
    int64_t needed = sd_watchdog_enabled(false, &microseconds) > 0 ? (int64_t)microseconds * MICROSECOND / 4
                                                                   : CHECK_INTERVAL;
    return needed < CHECK_INTERVAL ? needed : CHECK_INTERVAL;
}

static struct error *serve(struct daemon *daemon)
{
    announce(&daemon->service, "");
    sd_notify(false, "READY=1");
    for (struct timespec interval = timespec_of(check_interval());; check_progress(daemon)) {
        /* Only a hang-up: what the broker sends is for the collector. */
        struct pollfd waits[] = {{daemon->signal_fd, POLLIN, 0}, {daemon->service.broker.fd, 0, 0}};
        ppoll(waits, ARRAY_LENGTH(waits), &interval, NULL);
        for (struct signalfd_siginfo signal; read(daemon->signal_fd, &signal, sizeof(signal)) > 0;) {
            if (signal.ssi_signo != SIGHUP)
                return NULL;
            reload(daemon);
        }
        if (waits[1].revents)
            return error_remedy(error_create("the broker has died, so no more events can be opened"),
                                "Start smolderd again. systemd does so by itself.");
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
