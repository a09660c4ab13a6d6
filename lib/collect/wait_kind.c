/* --off-cpu takes its samples from the wait source. --wall adds the perf source's, on the same scale. */
#include "lib/collect/kind.h"
#include "lib/source/bpf/access.h"

#if HAVE_BPF

#include <math.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/units.h"
#include "lib/collect/bpf_scope.h"
#include "lib/source/bpf/wait_source.h"

static const char *const state_names[] = {[WAIT_SLEEPING] = "sleeping",
                                          [WAIT_DISK] = "disk",
                                          [WAIT_STOPPED] = "stopped",
                                          [WAIT_RUNNABLE] = "runnable"};

struct waiting {
    const struct kind_setting *setting;
    struct wait_source *source;
    struct bpf_scope scope;
    bool is_sampled; /* Some waits stand for others. */
    int64_t started_at, stopped_at;
    double running_time; /* Of the latest sample on the CPU. */
    double switch_remainder;
    struct error *trouble;
};

static void emit(struct waiting *waiting, struct event *event, enum wait_state state, double time,
                 double switches)
{
    double values[] = {round(time / MICROSECOND), switches};
    if (values[0] == 0 && switches == 0)
        return;
    event->sample.values = values;
    event->sample.label = state_names[state];
    event->sample.count = 1;
    collector_add_sample(waiting->setting->stream, event, NULL);
    event->sample.values = NULL;
}

static void add_wait(void *context, struct event *event, const struct wait *wait)
{
    struct waiting *waiting = context;
    if (!bpf_scope_holds(&waiting->scope, event))
        return;
    waiting->is_sampled |= wait->weight > 1;
    double switches;
    waiting->switch_remainder = modf(waiting->switch_remainder + wait->weight, &switches);
    if (wait->blocked)
        emit(waiting, event, wait->state, (double)wait->blocked * wait->weight, switches);
    emit(waiting, event, WAIT_RUNNABLE, (double)wait->queued * wait->weight, wait->blocked ? 0 : switches);
}

static void destroy(void *state)
{
    struct waiting *waiting = state;
    wait_source_destroy(waiting->source);
    bpf_target_deinit(&waiting->scope.target);
    error_destroy(waiting->trouble);
    free(waiting);
}

static struct error *create(const struct kind_setting *setting, void **state)
{
    struct waiting *waiting = *state = memory_allocate(1, sizeof(*waiting));
    waiting->setting = setting;
    bpf_scope_init(&waiting->scope, setting);
    struct wait_source_options options = {
        .feature = setting->options->wall ? "--wall" : "--off-cpu",
        .target = &waiting->scope.target,
        .copy_stack = setting->method != UNWIND_FRAME_POINTERS,
        .shortest_wait = setting->options->min_block,
        .handle = add_wait,
        .context = waiting,
    };
    return wait_source_create(&options, &waiting->source);
}

static struct error *start(void *state)
{
    struct waiting *waiting = state;
    wait_source_set_cgroup(waiting->source, *waiting->setting->cgroup);
    TRY(wait_source_start(waiting->source, waiting->setting->epoll_fd));
    waiting->started_at = clock_monotonic();
    return NULL;
}

static void observe(void *state, struct event *event)
{
    struct waiting *waiting = state;
    bpf_scope_observe(&waiting->scope, event);
    /* The perf source runs a little longer at both ends. */
    if (event->type != EVENT_SAMPLE || event->time < waiting->started_at ||
        (waiting->stopped_at && event->time > waiting->stopped_at))
        return;
    waiting->running_time = round((double)event->sample.period / MICROSECOND);
    event->sample.values = &waiting->running_time;
    event->sample.label = "running";
}

static void drain(void *state, int64_t horizon)
{
    struct waiting *waiting = state;
    wait_source_set_cgroup(waiting->source, *waiting->setting->cgroup);
    wait_source_drain(waiting->source, horizon);
}

static void drain_both(void *state)
{
    struct waiting *waiting = state;
    int64_t horizon = clock_monotonic();
    perf_source_drain(waiting->setting->perf_source);
    drain(waiting, horizon);
}

static void stop(void *state)
{
    struct waiting *waiting = state;
    waiting->stopped_at = clock_monotonic();
    waiting->trouble = wait_source_stop(waiting->source, drain_both);
}

static void add_losses(struct wait_losses losses, struct profile *profile)
{
    profile->quality[QUALITY_LOST] += losses.waits;
    SCOPED_FREE char *cause = string_format("a ring filled up, so %s of waiting is missing",
                                            format_duration((int64_t)losses.time).text);
    if (losses.waits)
        profile_add_note(profile, QUALITY_LOST, NULL, cause,
                         "Narrow the target, or drop short waits with --min-block.", losses.waits);
    bpf_scope_note_full_table(losses.threads, profile);
}

static void describe(void *state, struct profile *profile)
{
    const struct waiting *waiting = state;
    const struct kind_options *options = waiting->setting->options;
    profile_set_attribute(profile, ATTRIBUTE_EVENT, options->wall ? "wall-clock time" : "off-CPU time");
    add_losses(wait_source_losses(waiting->source), profile);
    if (waiting->trouble)
        profile_add_note(profile, QUALITY_SAMPLES, NULL, waiting->trouble->message, waiting->trouble->remedy,
                         0);
    if (waiting->is_sampled) {
        profile_add_note(profile, QUALITY_SAMPLES, NULL,
                         "short waits were frequent, so a random share of them stands for the rest", NULL, 0);
        profile_set_attribute(profile, ATTRIBUTE_ESTIMATE, "a sample of the short waits");
    }
    SCOPED_FREE char *cutoff =
        string_format("without waits under %s", format_duration(options->min_block).text);
    if (options->min_block)
        profile_set_attribute(profile, ATTRIBUTE_CUTOFF, cutoff);
}

static void keep_cpu_clock(void *state, struct perf_sampling *sampling)
{
    (void)state;
    (void)sampling;
}

#define FUNCTIONS                                                                                           \
    .create = create, .destroy = destroy, .start = start, .observe = observe, .drain = drain, .stop = stop, \
    .describe = describe
#define WALL_FUNCTIONS FUNCTIONS, .tune = keep_cpu_clock

#else

static struct error *refuse(const struct kind_setting *setting, void **state)
{
    (void)state;
    return bpf_access_check(setting->options->wall ? "--wall" : "--off-cpu");
}

#define FUNCTIONS .create = refuse, .destroy = free
#define WALL_FUNCTIONS FUNCTIONS

#endif

const struct kind off_cpu_kind = {
    .name = "off-cpu",
    .schema = {.values = {{"microseconds", "microseconds"}, {"switches", "count"}}, .label = "state"},
    FUNCTIONS,
};

const struct kind wall_kind = {
    .name = "wall",
    .schema = {.values = {{"microseconds", "microseconds"}}, .label = "state"},
    WALL_FUNCTIONS,
};
