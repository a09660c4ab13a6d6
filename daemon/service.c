#include "daemon/service.h"

#include <errno.h>

#include "daemon/log.h"
#include "daemon/threads.h"

static struct history_limits limits_of(const struct settings *settings)
{
    return (struct history_limits){settings->retain, settings->max_disk};
}

static struct error *start_sampler(struct service *service, struct settings *settings)
{
    struct recorder_options options = {
        .target = &settings->target,
        .sampling = settings->sampling,
        .debug_directories = settings->symbols.debug_directories,
        .kinds = {&cpu_kind, &counters_kind, settings->kinds.look_frequency ? &state_kind : NULL},
        .kind_options = &settings->kinds,
        .max_time_bytes = SIZE_MAX, /* The sampler ends a window that grows too large. */
        .kernel = broker_kernel_access(&service->broker)};
    struct error *error = sampler_start(service->pipeline.sampler, &options);
    if (!error)
        service->sampler_settings = settings;
    /* The usual remedy is to get the capability that the broker has already. */
    else if (service->broker.pid && (error->code == EACCES || error->code == EPERM))
        error_remedy(error, "smolderd has CAP_SYS_ADMIN, so look for a seccomp, SELinux or AppArmor policy.");
    return error;
}

static void apply(struct service *service, const struct settings *settings)
{
    sampler_set_window(service->pipeline.sampler, settings->window);
    writer_set_limits(service->pipeline.writer, limits_of(settings));
    pusher_configure(service->pusher, settings);
    incidents_configure(service->incidents, &settings->incidents);
    server_set_token(service->server, settings->token);
}

/* What a host cannot count does not change, so once is enough. */
static void log_missing_counters(void *context, const struct profile *window)
{
    bool *has_logged = context;
    if (*has_logged)
        return;
    *has_logged = true;
    vector_for_each (note, &window->notes)
        log_info("%s. %s", profile_string(window, note->cause), profile_string(window, note->remedy));
}

static void add_observers(struct service *service)
{
    struct writer *writer = service->pipeline.writer;
    writer_add_observer(writer, pusher_observer(service->pusher));
    for (size_t stream = 0; stream < HISTORY_STREAMS; stream++)
        writer_add_observer(writer, incidents_observer(service->incidents, stream));
    writer_add_observer(writer, (struct window_observer){log_missing_counters, &service->has_logged_counters,
                                                         HISTORY_COUNTERS});
}

static void join_readers(struct service *service)
{
    struct pipeline *pipeline = &service->pipeline;
    service->history = (struct live_history){service->state_directory, pipeline->recent, pipeline->sampler};
    service->status.pipeline = pipeline;
    service->status.history = &service->history;
    service->status.pusher = service->pusher;
    service->status.socket_path = service->socket_path;
    service->status.tcp_address = server_tcp_address(service->server);
}

struct error *service_start(struct service *service, struct settings *settings)
{
    *service = (struct service){.settings = settings,
                                .state_directory = string_copy(settings->state_directory),
                                .socket_path = string_copy(settings->socket_path)};
    service->status.started_at = clock_monotonic();
    TRY(broker_start(&service->broker));
    TRY(target_check(&settings->target));
    struct writer_options options = {&service->pipeline.queue, service->pipeline.recent,
                                     service->state_directory, service->socket_path,
                                     limits_of(settings),      &settings->symbols};
    TRY(writer_create(&options, &service->pipeline.writer));
    TRY(server_create(settings, &service->history, &service->status, &service->server));
    TRY(sampler_create(&service->pipeline.queue, &service->pipeline.sampler));
    TRY(pusher_create(&service->pusher));
    join_readers(service);
    service->incidents = incidents_create(&service->history);
    apply(service, settings);

    add_observers(service);
    TRY(writer_start(service->pipeline.writer));
    struct writer_report past = writer_report(service->pipeline.writer);
    sampler_resume(service->pipeline.sampler, past.crashed_at, past.resumed_from);
    TRY(start_sampler(service, settings));
    return server_start(service->server);
}

/* Two recorders would count samples twice and may not both fit the locked memory, so the old goes first. */
static struct error *restart_sampler(struct service *service, struct settings *settings)
{
    struct settings *old = service->sampler_settings;
    TRY(target_check(&settings->target));
    sampler_stop(service->pipeline.sampler);
    struct error *error = start_sampler(service, settings);
    if (error)
        log_error(start_sampler(service, old));
    else if (old != service->settings)
        settings_destroy(old);
    return error;
}

static struct error *check_fixed_settings(const struct service *service, const struct settings *settings)
{
    const char *name = settings_need_restart(service->settings, settings);
    return name ? error_remedy(error_create("%s cannot change while smolderd runs", name),
                               "Restart it: sudo systemctl restart smolder")
                : NULL;
}

struct error *service_reload(struct service *service, struct settings *settings)
{
    struct error *error = check_fixed_settings(service, settings);
    if (!error && !settings_sample_alike(service->sampler_settings, settings))
        error = restart_sampler(service, settings);
    if (error) {
        settings_destroy(settings);
        return error;
    }
    apply(service, settings);
    if (service->settings != service->sampler_settings)
        settings_destroy(service->settings);
    service->settings = settings;
    return NULL;
}

void service_stop(struct service *service)
{
    if (service->pipeline.sampler)
        sampler_stop(service->pipeline.sampler);
    writer_stop(service->pipeline.writer);
    incidents_destroy(service->incidents);
    server_destroy(service->server);
    pusher_destroy(service->pusher);
    writer_destroy(service->pipeline.writer);
    sampler_destroy(service->pipeline.sampler);
    for (size_t stream = 0; stream < HISTORY_STREAMS; stream++)
        recent_deinit(&service->pipeline.recent[stream]);
    broker_stop(&service->broker);
    if (service->sampler_settings != service->settings)
        settings_destroy(service->sampler_settings);
    settings_destroy(service->settings);
    free(service->state_directory);
    free(service->socket_path);
}
