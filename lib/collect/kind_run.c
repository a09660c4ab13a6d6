#include "lib/collect/kind_run.h"

#include <sys/resource.h>

#include "lib/base/clock.h"

struct error *kind_run_init(struct kind_run *run)
{
    return run->kind ? run->kind->create(&run->setting, &run->state) : NULL;
}

void kind_run_deinit(struct kind_run *run)
{
    if (run->state)
        run->kind->destroy(run->state);
    run->state = NULL;
}

static void drain_kind(struct kind_run *run, int64_t horizon)
{
    if (run->started && run->kind->drain)
        run->kind->drain(run->state, horizon);
}

static void merge(void *context, const struct event *event)
{
    struct kind_run *run = context;
    struct event observed = *event;
    drain_kind(run, event->time);
    if (run->kind->observe)
        run->kind->observe(run->state, &observed);
    if (observed.type == EVENT_SAMPLE && observed.sample.values) {
        observed.sample.count = 1;
        collector_add_sample(run->setting.stream, &observed, NULL);
    }
    collector_add_loss(run->setting.stream, &observed);
    struct event_handler handler = collector_handler(run->setting.collector);
    handler.handle(handler.context, &observed);
}

void kind_run_connect(struct kind_run *run, struct perf_source_options *options, struct collector *collector)
{
    if (!run->kind)
        return;
    run->setting.collector = collector;
    options->handler = (struct event_handler){merge, run};
    if (run->kind->tune) {
        run->kind->tune(run->state, &options->sampling);
    } else {
        options->sampling.config = PERF_COUNT_SW_DUMMY;
        options->sampling.copy_stack = false;
    }
}

static bool is_urgent(const struct kind_run *run)
{
    return run->started && run->kind->is_urgent && run->kind->is_urgent(run->state);
}

struct error *kind_run_start(struct kind_run *run, struct perf_source *source)
{
    run->setting.perf_source = source;
    run->setting.epoll_fd = perf_source_fd(source);
    if (run->kind && run->kind->start)
        TRY(run->kind->start(run->state));
    run->started = run->kind != NULL;
    /* A command has been forked by now and keeps its own priority. Without privileges nothing changes. */
    if (is_urgent(run)) {
        run->usual_nice = getpriority(PRIO_PROCESS, 0);
        setpriority(PRIO_PROCESS, 0, PRIO_MIN);
    }
    return NULL;
}

void kind_run_drain(struct kind_run *run, struct perf_source *source)
{
    int64_t horizon = clock_monotonic();
    perf_source_drain(source);
    drain_kind(run, horizon);
}

void kind_run_stop(struct kind_run *run, struct perf_source *source)
{
    if (run->started && run->kind->stop)
        run->kind->stop(run->state);
    perf_source_stop(source);
    drain_kind(run, INT64_MAX);
    if (is_urgent(run))
        setpriority(PRIO_PROCESS, 0, run->usual_nice);
}

void kind_run_describe(struct kind_run *run, struct profile *profile)
{
    if (!run->kind)
        return;
    profile_set_attribute(profile, ATTRIBUTE_KIND, run->kind->name);
    profile_set_attribute(profile, ATTRIBUTE_EVENT, NULL);
    profile_set_attribute(profile, ATTRIBUTE_FREQUENCY, NULL);
    if (run->kind->describe)
        run->kind->describe(run->state, profile);
}
