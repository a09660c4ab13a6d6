#include "daemon/service.h"

#include <errno.h>

#include "daemon/http/server.h"
#include "daemon/log.h"
#include "daemon/threads.h"
#include "lib/profile/merge.h"
#include "lib/store/coverage.h"

static struct history_limits limits_of(const struct settings *settings)
{
    return (struct history_limits){settings->retain, settings->max_disk};
}

static struct error *start_sampler(struct service *service, struct settings *settings)
{
    struct recorder_options options = {.target = &settings->target,
                                       .sampling = settings->sampling,
                                       .opener = broker_opener(&service->broker)};
    struct error *error = sampler_start(service->sampler, &options);
    if (!error)
        service->sampler_settings = settings;
    /* The usual remedy is to get the capability that the broker has already. */
    else if (service->broker.pid && (error->code == EACCES || error->code == EPERM))
        error_remedy(error, "smolderd has CAP_SYS_ADMIN, so look for a seccomp, SELinux or AppArmor policy.");
    return error;
}

static void apply(struct service *service, const struct settings *settings)
{
    sampler_set_window(service->sampler, settings->window);
    writer_set_limits(service->writer, limits_of(settings));
    pusher_configure(service->pusher, settings);
    incidents_configure(service->incidents, &settings->incidents);
    server_set_token(service->server, settings->token);
}

struct error *service_start(struct service *service, struct settings *settings)
{
    *service = (struct service){.settings = settings,
                                .started_at = clock_monotonic(),
                                .state_directory = string_copy(settings->state_directory),
                                .socket_path = string_copy(settings->socket_path)};
    TRY(broker_start(&service->broker));
    TRY(target_check(&settings->target));
    struct writer_options options = {&service->queue,      &service->recent,    service->state_directory,
                                     service->socket_path, limits_of(settings), &settings->symbols};
    TRY(writer_create(&options, &service->writer));
    TRY(server_create(service, settings, &service->server));
    TRY(sampler_create(&service->queue, &service->sampler));
    TRY(pusher_create(&service->pusher));
    service->incidents = incidents_create(service);
    apply(service, settings);

    writer_add_observer(service->writer, pusher_observer(service->pusher));
    writer_add_observer(service->writer, incidents_observer(service->incidents));
    TRY(writer_start(service->writer));
    struct writer_report past = writer_report(service->writer);
    sampler_resume(service->sampler, past.crashed_at, past.resumed_from);
    TRY(start_sampler(service, settings));
    return server_start(service->server);
}

/* Two recorders would count samples twice and may not both fit the locked memory, so the old goes first. */
static struct error *restart_sampler(struct service *service, struct settings *settings)
{
    struct settings *old = service->sampler_settings;
    TRY(target_check(&settings->target));
    sampler_stop(service->sampler);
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
    if (service->sampler)
        sampler_stop(service->sampler);
    writer_stop(service->writer);
    incidents_destroy(service->incidents);
    server_destroy(service->server);
    pusher_destroy(service->pusher);
    writer_destroy(service->writer);
    sampler_destroy(service->sampler);
    recent_deinit(&service->recent);
    broker_stop(&service->broker);
    if (service->sampler_settings != service->settings)
        settings_destroy(service->sampler_settings);
    settings_destroy(service->settings);
    free(service->state_directory);
    free(service->socket_path);
    free(service->tcp_address);
}

bool service_catch_up(struct service *service, int64_t time, int64_t timeout)
{
    /* The last slice seems to end in the future if the clock has been set back since. */
    int64_t named_until = recent_end(&service->recent);
    if (time && time <= named_until && named_until <= clock_realtime())
        return true;
    int64_t requested_at = sampler_request_cut(service->sampler);
    return recent_wait(&service->recent, requested_at, requested_at + timeout);
}

/* The writer will make the folder again. Until then, what is in memory is all there is. */
static struct error *unless_deleted(struct error *error)
{
    if (!error || error->code != ENOENT)
        return error;
    error_destroy(error);
    return NULL;
}

/* The windows in memory may reach the disk meanwhile. The mark keeps them from counting twice. */
struct error *service_read(struct service *service, const struct smol_selection *selection,
                           struct profile *profile)
{
    SCOPED(profile_list_deinit) struct profile_list windows = {0};
    struct history_mark mark = recent_copy(&service->recent, selection->range, &windows);
    TRY(unless_deleted(history_read_to_mark(service->state_directory, mark, selection, profile)));
    vector_for_each (window, &windows) {
        coverage_note_overlap(profile, profile_extent(*window));
        profile_merge(profile, *window, selection->keep_times);
    }
    return NULL;
}

struct error *service_survey(struct service *service, struct history_survey *survey)
{
    /* Memory first, so that a window that is saved meanwhile is seen in one or both. */
    SCOPED(history_survey_deinit) struct history_survey in_memory = {0};
    recent_add_coverage(&service->recent, &in_memory);
    TRY(unless_deleted(history_survey(service->state_directory, survey)));
    vector_for_each (span, &in_memory.covered)
        vector_push(&survey->covered, *span);
    survey->covered.count = coverage_join(survey->covered.items, survey->covered.count);
    return NULL;
}
